select item, count(*) as orders, sum(quantity * price)::bigint as revenue from run.orders group by item order by item
