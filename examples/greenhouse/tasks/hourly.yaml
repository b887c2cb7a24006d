description: Loads the logger's file for each hour.
schedule: "5 * * * *"
timezone: Europe/Amsterdam
start: 2026-10-01
tasks:
  readings:
    # Named in UTC, because 02:00 comes twice on the night that the clocks go back.
    load: data/landing/readings_{interval_start}.jsonl
    columns: { measured_at: timestamptz, sensor: varchar, celsius: "decimal(4,1)" }
    partition_by: measured_at
    # An hour with the logger off is empty and holds up no day. If its file turns up later, the day is redone.
    optional: true
    keep: { plausible temperature: celsius between -20 and 60 }
    checks: [{ unique: [sensor, measured_at] }]
    keep_days: 90
  archive_readings:
    archive: data/archive
    keep_days: 90
