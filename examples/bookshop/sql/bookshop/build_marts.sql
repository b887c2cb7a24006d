-- A script runs as written, in one transaction with its success record.
create table if not exists daily_revenue (
  order_date date, genre varchar, orders integer, books integer, revenue decimal(12, 2)
);

delete from daily_revenue where order_date = $ds;

insert into daily_revenue
select $ds, genre, count(*), sum(quantity), sum(amount) from run.silver_orders group by genre;
