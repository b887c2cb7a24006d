the mean covers seven days, and a day with few readings counts for less:
  date: 2026-10-10
  given:
    climate_daily:
      - [run_date, sensor, readings, total]
      - [2026-10-03, north, 10, 900]
      - [2026-10-04, north, 30, 300]
      - [2026-10-10, north, 10, 200]
      - [2026-10-11, north, 10, 900]
  expect:
    - { sensor: north, days: 2, mean: 12.5 }
