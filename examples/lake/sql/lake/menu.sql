select * from (values ('thali', 120), ('dosa', 80), ('poha', 40), ('idli', 50)) as prices (item, price)
