the day on which the clocks go back has both of its 02:30s, and ends at local midnight:
  date: 2026-10-25
  given:
    readings:
      - [measured_at, sensor, celsius]
      - ["2026-10-24T23:30:00+02:00", north, 1.0]
      - ["2026-10-25T02:30:00+02:00", north, 12.0]
      - ["2026-10-25T02:30:00+01:00", north, 11.0]
      - ["2026-10-25T23:30:00+01:00", north, 16.0]
      - ["2026-10-26T00:00:00+01:00", north, 40.0]
  expect:
    - { sensor: north, readings: 3, low: 11, high: 16, mean: 13 }
