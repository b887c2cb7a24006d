select city, count(*) as orders, sum(amount) as revenue from run.validate group by city
