schedule: "0 4 * * *"
# How late a site may report and still be counted without anyone's help.
recheck_days: 14
tasks:
  site_sales:
    load: data/landing/sales/site=*/date={ds}/*.parquet
  fleet_daily:
    checks: [{ expect: revenue >= 0 }]
