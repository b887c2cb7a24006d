"""The benchmark's job as an Airflow DAG. Its tasks share one DuckDB instance, so none pays to open the file."""
import json
import os
from datetime import datetime, timezone

import duckdb
from airflow.sdk import DAG, task

folder = os.environ.get("BENCH_FOLDER")
job = json.load(open(f"{folder}/job.json")) if folder else {"days": [], "steps": []}
DATABASE = f"{folder}/data/canteen.duckdb"

# Airflow remembers a DAG by its id, so each job needs its own.
with DAG(os.path.basename(folder or "bench"), schedule=None) as dag:

    @task
    def run(sql, ds=None):
        with duckdb.connect(DATABASE) as db:
            db.execute(sql.replace("{ds}", ds))

    tasks = {}
    for step in job["steps"]:
        tasks[step["name"]] = run.override(task_id=step["name"])(step["sql"])
        for name in step["after"]:
            tasks[name] >> tasks[step["name"]]

if __name__ == "__main__":
    with duckdb.connect(DATABASE):
        for day in job["days"]:
            dag.test(logical_date=datetime.fromisoformat(day).replace(tzinfo=timezone.utc))
