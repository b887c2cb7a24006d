select o.*, o.quantity * m.price as amount
from run.extract_orders o left join run.extract_menu m using (item)
