import pytest

from tests.support import run
from towtank.errors import InputError

OPENB_NODES = """\
sn,cpu_milli,memory_mib,gpu,model
n-0,32000,65536,0,
n-1,8000,32768,2,T4
n-2,32000,65536,0,
n-3,8000,32768,2,T4
"""
OPENB_PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
late,4000,1024,0,0,,BE,Pending,1200,1300,
early,1500,2048,1,300,T4|A10,LS,Running,1000,1520,1020
"""
NODES = "name,count,cpu,memory,labels\nbig,2,16,64Gi,zone=a tier=web\n"
PODS = "name,at,run_for,cpu,memory,priority,node_selector\nweb,5,1m,0.5,1.5Gi,100,zone=a\ndb,1m,,2,4Gi,,\n"


@pytest.fixture
def trace(importing):
    def read(pods, *words, nodes=NODES):
        return importing("--target", "t=n.csv", "--workload", "p.csv", *words, n_csv=nodes, p_csv=pods)

    return read


def test_openb_splits_over_targets_compresses_and_runs(trace):
    imported = trace(OPENB_PODS, "--split", 2, "--compress", 10, nodes=OPENB_NODES)
    for name in ("t-0", "t-1"):
        assert sorted(group["allocatable"]["cpu"] for group in imported.target(name)["nodes"]) == [8, 32]
    early, late = imported.workload.values()
    assert (early["runFor"], late["at"], late["runFor"]) == ("50s", "20s", "10s")
    assert early["requests"] == {"cpu": "1500m", "memory": "2Gi", "nvidia.com/gpu": 1}
    assert imported.warned("gpu_milli") == imported.warned("qos") == imported.warned("never scheduled") == 1
    assert run(imported.path).pod("early").node in ("n-1", "n-3")


def test_run_times_may_be_kept(trace):
    late = trace(OPENB_PODS, "--compress", 10, "--keep-run-times").workload["late"]
    assert (late["at"], late["runFor"]) == ("20s", "100s")


def test_the_plain_form(trace):
    imported = trace(PODS)
    assert imported.workload["web"] == {
        "name": "web",
        "at": "5s",
        "runFor": "1m",
        "priority": 100,
        "requests": {"cpu": "500m", "memory": "1536Mi"},
        "spec": {"nodeSelector": {"zone": "a"}},
    }
    assert run(imported.path).summary["pods"]["scheduled"] == 2


def test_dates_count_from_the_first(trace):
    pods = trace("name,at,cpu\nb,2025-03-01T13:01:00+01:00,1\na,2025-03-01 12:00:00,1").workload
    assert (pods["a"].get("at"), pods["b"]["at"]) == (None, "1m")


@pytest.mark.parametrize(
    "saved",
    [
        PODS.replace(",", ";").replace(".", ","),
        "sep=;\n" + PODS.replace(",", ";"),
        PODS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        PODS.replace("name,at,run_for,cpu", "Name, AT, Run For, CPU").encode("utf-8-sig"),
        "Pods, by name and cpu,,\n\n" + PODS.replace("\n", ",,\n,,,,\n\n"),
        PODS.replace("\ndb", "\n# joined\n" + PODS.partition("\n")[0] + "\ndb"),
        PODS.replace("5,1m", '"5",0:01:00'),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(trace, saved):
    # The assumptions name lines of the file.
    assert trace(saved).text.partition("assumptions:")[0] == trace(PODS).text.partition("assumptions:")[0]


@pytest.mark.parametrize(
    ("pods", "message"),
    [
        ('name,cpu\na,"1,500"', "p.csv:2: cpu: 1,500 could have decimals or thousands"),
        ("name;cpu\na;1.500", "decimals or thousands"),
        ("name,memory\na,64", "would be bytes; add a unit"),
        ("name,at,cpu\na,01/02/2025,1", "could be misread"),
        ("name,at,cpu\na,45717.5,1", "a spreadsheet's dates"),
        ("name,cpu\na,1\nTotal,1", "p.csv:3: Total looks like a row of sums"),
        ("name,cpu\na,0,5", "more cells than the header"),
        ('name,cpu\n"a,1\nb,2', "never closed"),
        ("a,1\nb,2", "no header"),
        (OPENB_NODES, "this is a table of nodes; give it to --target"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(trace, pods, message):
    with pytest.raises(InputError, match=message):
        trace(pods)


@pytest.mark.parametrize("value", ["NaN", "n/a", "null", "-", "inf"])
@pytest.mark.parametrize("column", ["run_for", "at", "count", "priority", "gpu", "deletion_time", "scheduled_time"])
def test_a_placeholder_is_no_number_or_time(trace, column, value):
    other = "creation_time" if column.endswith("time") else "namespace"
    with pytest.raises(InputError, match=f"p.csv:2: {column}: .*'{value}'"):
        trace(f"name,cpu,{other},{column}\na,1,0,{value}")


def test_an_empty_run_time_gets_a_warning(trace):
    assert trace(PODS).warned("for ever", "(p.csv:3)") == 1


def test_a_name_that_looks_like_a_placeholder_is_kept(trace):
    assert trace("name,cpu,namespace\nnone,1,na").workload["none"]["namespace"] == "na"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("name,cpu,memory,labels\nn,1,1Gi,**zone=a", r"2: labels: '\*\*zone' is not a valid label key; use"),
        ("name,cpu,memory,labels\nn,1,1Gi,zone=a=b", "2: labels: 'a=b' is not a valid label value"),
        ("name,cpu,memory,labels\nn,1,1Gi,zone=a zone=b", "2: labels: zone has two values"),
        ("name,cpu,memory,model\nn,1,1Gi,Tesla T4", "2: model: 'Tesla T4' is not a valid label value"),
        ("name,cpu,memory,cost ($/h)\nn,1,1Gi,3", "1: .*not a valid resource name"),
    ],
)
def test_an_invalid_label_in_a_table_is_refused(trace, nodes, message):
    with pytest.raises(InputError, match=f"n.csv:{message}"):
        trace(PODS, nodes=nodes)


def test_a_renamed_node_gets_a_warning(trace):
    assert trace(PODS, nodes="name,cpu,memory\nGPU_1,1,1Gi").warned("node is renamed", "GPU_1") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_one_row_past_the_limit_is_refused_before_any_row_is_read(trace, encoding):
    with pytest.raises(InputError, match=r"p\.csv:1000003: 1,000,001 rows are more than 1,000,000"):
        trace(("A title\r\nname,cpu\r\na,bad\r\n" + "a,1\r\n" * 1_000_000 + "\r\n").encode(encoding))


def test_counts_past_the_limit_are_refused_before_any_row_is_read(trace):
    with pytest.raises(InputError, match=r"p\.csv:4: this row makes more than 1,000,000 pods"):
        trace("name,cpu,count\na,bad,999999\nb,1,\nc,1,1")
    with pytest.raises(InputError, match=r"n\.csv:20002: this row makes more than 20,000 nodes"):
        trace(PODS, nodes="cpu,memory\n" + "bad,1Gi\n" * 20_001)
