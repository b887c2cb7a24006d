select o.order_id, o.customer_id, c.country, o.title, o.genre, o.quantity, o.quantity * o.unit_price as amount
from run.bronze_orders o left join bronze_customers c using (customer_id)
where o.status <> 'cancelled'
