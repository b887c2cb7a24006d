select
  sensor,
  count(*) as days,
  round(sum(total) / sum(readings), 2) as mean,
  min(low) as low,
  max(high) as high
from run.climate_daily
group by sensor
order by sensor
