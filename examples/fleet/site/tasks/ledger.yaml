# A pipeline of its own, so that the centre hears of a failure too.
schedule: "45 * * * *"
catchup: false
tasks:
  export_ledger:
    export: ${FLEET}/task_runs/site=${SITE}/data.parquet
