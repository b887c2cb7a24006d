select city, orders, revenue from run.orders_daily order by city
