schedule: "30 2 * * *"
timezone: UTC
deadline: "08:00"
params: { orders_a_day: 9000 }
tasks:
  orders:
    connection: lake
  menu:
    connection: lake
    checks: [{ unique: [item] }]
  validate:
    connection: lake
    after: [orders, menu]
    checks: [{ min_rows: 1 }, { not_null: [amount] }]
  aggregate_by_city:
    connection: lake
    after: [validate]
    into: orders_daily
    checks: [{ unique: [city] }]
