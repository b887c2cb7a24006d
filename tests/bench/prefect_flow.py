"""The benchmark's job as a Prefect flow. Its tasks share one DuckDB connection, so none pays to open the file."""
import json

import duckdb
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

job = json.load(open("job.json"))
db = duckdb.connect("data/canteen.duckdb")


@task(cache_policy=NO_CACHE)
def run(sql):
    db.execute(sql)


@flow
def day(ds):
    for step in job["steps"]:
        run.with_options(name=step["name"])(step["sql"].replace("{ds}", ds))


for ds in job["days"]:
    day(ds)
db.close()
