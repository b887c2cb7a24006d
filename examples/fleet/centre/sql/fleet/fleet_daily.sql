select count(distinct site) as sites, sum(orders) as orders, sum(revenue) as revenue from run.site_sales
