schedule: "0 * * * *"
catchup: false
tasks:
  site_runs:
    load: data/landing/task_runs/site=*/*.parquet
  fleet_health:
    write: table
