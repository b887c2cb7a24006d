select o.order_id, o.city, o.item, o.quantity, o.quantity * m.price as amount
from orders o left join menu m on m.item = o.item and m.run_date = $ds
where o.run_date = $ds and o.quantity > 0
