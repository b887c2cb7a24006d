schedule: "30 2 * * *"
tasks:
  orders:
    load: data/landing/orders_{ds}.csv
    columns: { order_id: integer, item: varchar, quantity: integer, price: integer }
  export_sales:
    export: ${FLEET}/sales/site=${SITE}/date={ds}/data.parquet
