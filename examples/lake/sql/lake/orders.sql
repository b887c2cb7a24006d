-- Made-up orders, so that the example needs no data. Yours would come from a table in any of Trino's catalogs.
select
  n as order_id,
  array['Pune', 'Indore', 'Kochi'][n % 3 + 1] as city,
  array['thali', 'dosa', 'poha', 'idli'][n % 4 + 1] as item,
  (n + day($ds)) % 5 as quantity
from table(sequence(start => 1, stop => $orders_a_day)) as numbers (n)
