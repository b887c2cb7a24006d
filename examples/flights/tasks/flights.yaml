start: 2001-01-01
end: 2001-07-01
tasks:
  flights:
    description: One day's flights, out of a file that holds half a year.
    load: data/landing/flights-3m.parquet
    partition_by: date
  delays_by_origin:
    checks: [{ unique: [origin] }]
