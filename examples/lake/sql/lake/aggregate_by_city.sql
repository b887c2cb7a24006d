select city, count(*) as orders, sum(amount) as revenue from validate where run_date = $ds group by city
