"""A host is switched off and woken in a real Nova. Its BMC stops and starts its nova-compute."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.bmcs import PASSWORD, USER, emulated_bmcs, system_path
from tests.support.lab import HOSTS
from trimtab.cloud.client.connection import connect

BUSY, SPARE = "compute-1", "compute-6"


def test_a_freed_host_is_switched_off_and_balancing_wakes_it(lab, tmp_path):
    config, plan = tmp_path / "trimtab.conf", tmp_path / "plan.json"

    def carry_out(strategy, *parameters):
        planning = ("plan", "-s", strategy, "-o", plan, *(f"-p{each}" for each in parameters))
        for words in (planning, ("apply", plan, "--yes")):
            done = lab.trimtab(*words, "--os-cloud", "lab", "--config", config)
            assert done.returncode == 0, done.stdout + done.stderr

    def service():
        (found,) = lab.compute.get(f"/os-services?host={SPARE}").json()["services"]
        return found["state"], found["status"], found["disabled_reason"]

    for host in set(HOSTS) - {BUSY, SPARE}:
        lab.set_service(host, status="disabled", disabled_reason="new disks")
    inventory = lab.placement.get(f"{lab.provider(BUSY)}/inventories/MEMORY_MB").json()
    lab.flavor("fifth", ram_mb=inventory["total"] // 5)
    guests = [lab.boot(name, BUSY, flavor="fifth") for name in ("one", "two")]
    with emulated_bmcs(tmp_path) as bmcs, ThreadPoolExecutor(1) as machine:
        bmcs.use(lambda host, on: machine.submit(lab.run, *(["up"] if on else ["down", host])))
        config.write_text(
            f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n"
            "[applier]\njournal_dir = journals\npoll_interval = 1\n"
            f"[redfish]\ncloud_id = {connect('lab').identity.id}\nca_file = {bmcs.ca_file}\n"
            f"username = {USER}\npassword = {PASSWORD}\n"
            f"[redfish_addresses]\n{SPARE} = {bmcs.url}{system_path(SPARE)}\n"
        )
        try:
            carry_out("basic", "ceiling=null", "keep_failover=false")
            carry_out(
                "saving_energy", "min_free_hosts_num=0", "free_used_percent=0", "keep_failover=no"
            )
            assert service() == ("down", "disabled", "trimtab_switched_off")
            carry_out("workload_balance", "metrics=allocated_ram", "threshold=30")
        finally:
            if bmcs.power(SPARE) == "off":
                machine.submit(lab.run, "up").result()
    assert (bmcs.resets, service()) == ([(SPARE, "off"), (SPARE, "on")], ("up", "enabled", None))
    assert sorted(map(lab.host_of, guests)) == [BUSY, SPARE]
