select * from run.daily_revenue order by genre
