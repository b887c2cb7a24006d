-- The subject takes {orders} and {revenue}, so those two are the day's totals, the same in every row.
select
  city,
  orders as city_orders,
  revenue as city_revenue,
  sum(orders) over () as orders,
  sum(revenue) over () as revenue
from run.orders_daily
order by city_revenue desc, city
