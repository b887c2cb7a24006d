select
  sensor,
  count(*) as readings,
  min(celsius) as low,
  max(celsius) as high,
  -- The sum is kept so that a mean over several days weighs every reading alike.
  sum(celsius) as total,
  round(avg(celsius), 2) as mean
from run.readings
group by sensor
