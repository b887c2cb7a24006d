select sensor, count(*) as days, round(sum(total) / sum(readings), 2) as mean
from climate_daily
where run_date between $ds - 6 and $ds
group by sensor
