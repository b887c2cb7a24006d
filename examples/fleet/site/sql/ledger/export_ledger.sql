select dag, task, run_date, status, duration_s, attempts, finished_at
from task_runs
where finished_at >= $ds - 30
