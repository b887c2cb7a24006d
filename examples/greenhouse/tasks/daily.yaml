description: Rolls up each local day, once all of its 23, 24 or 25 hours are loaded.
schedule: "15 0 * * *"
timezone: Europe/Amsterdam
start: 2026-10-01
deadline: "06:00"
tasks:
  climate_daily:
    checks: [{ unique: [sensor] }]
