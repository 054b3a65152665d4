"""`--kubeconfig` replaces only a file that towtank wrote."""

import pytest
import yaml
from click.testing import CliRunner

from towtank.cli.serve import command
from towtank.errors import InputError
from towtank.kubeapi.api import Access, kubeconfig
from towtank.kubeapi.kubeconfig import KubeconfigFile


def config(token="token"):
    return kubeconfig([Access(name, "https://127.0.0.1:1", "certificate", token) for name in ("source", "0")])


def test_its_own_file_is_replaced_even_after_kubectl_has_rewritten_it(tmp_path):
    path = tmp_path / "new" / "kubeconfig"
    KubeconfigFile(path).write(config())
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"current-context": "0"}))
    path.chmod(0o644)
    KubeconfigFile(path).write(config("other"))
    assert yaml.safe_load(path.read_text())["users"][1] == {"name": "0", "user": {"token": "other"}}
    assert (path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (0o600, [path])


@pytest.mark.parametrize("content", [b"", b"notes", b"\xff\x00", b"a: [", yaml.safe_dump(config()).encode()])
def test_another_file_is_refused_before_anything_starts(tmp_path, content):
    (path := tmp_path / "kubeconfig").write_bytes(content)
    flags = ["idle", f"--kubeconfig={path}", f"--out={tmp_path / 'out'}", "--listen=0", "--metrics=0"]
    with pytest.raises(InputError, match="what towtank did not write"):
        CliRunner().invoke(command, flags, catch_exceptions=False)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (content, [path])


def test_its_own_file_is_refused_once_another_cluster_has_been_added(tmp_path):
    KubeconfigFile(path := tmp_path / "kubeconfig").write(config())
    merged = yaml.safe_load(path.read_text())
    merged["clusters"].append({"name": "mine", "cluster": {"server": "https://127.0.0.1:2"}})
    path.write_text(yaml.safe_dump(merged))
    with pytest.raises(InputError, match="what towtank did not write"):
        KubeconfigFile(path)


def test_kubectls_default_file_is_refused_by_any_name_even_if_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (link := tmp_path / "link").symlink_to(tmp_path / ".kube" / "config")
    for path in (tmp_path / ".kube" / "config", link, type(link)("~/.kube/config")):
        with pytest.raises(InputError, match="kubectl's default file"):
            KubeconfigFile(path)
