-- The health query, for every site. A site that has gone quiet shows in last_heard.
select site, task,
       count(*) filter (status = 'failed') as failures,
       round(avg(duration_s), 1) as avg_s,
       round(avg(duration_s) filter (run_date >= $ds - 7), 1) as avg_s_7d,
       max(attempts) as max_attempts,
       max(finished_at) as last_heard
from site_runs group by site, task order by failures desc, avg_s desc
