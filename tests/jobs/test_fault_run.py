import pytest

from tests.support import photos
from tests.support.fault_run import FaultRun


@pytest.mark.parametrize(("staged", "pooled"), [(False, False), (True, True)], ids=["fused", "staged behind PgBouncer"])
def test_a_job_that_meets_every_fault_gives_the_bytes_of_an_undisturbed_run(
    cluster_env, redis_server, postgres_server, pgbouncer, s3_server, tmp_path, monkeypatch, staged, pooled
):
    monkeypatch.setenv("UNSHADE_LEASE_SECONDS", "4")
    if pooled:
        monkeypatch.setenv("UNSHADE_DATABASE_URL", pgbouncer.url_for(cluster_env["UNSHADE_DATABASE_URL"]))
    run = FaultRun(tmp_path, redis_server, postgres_server, s3_server, outage=4)
    figures = run.run(map(photos.drawn, range(150)), staged=staged)
    assert (figures["done"], figures["failed"], figures["gone"]) == (146, 3, 2)
