select origin, count(*) as flights, sum(delay)::bigint as total_delay
from run.flights
group by origin
