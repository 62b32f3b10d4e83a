import pytest

from daq_service.errors import InputError
from daq_service.settings.alarms import DEFAULT_RULES, AlarmSettings
from daq_service.settings.document import load_document


def load(tmp_path, text):
    (tmp_path / "alarms.yaml").write_text(text)
    return load_document(tmp_path / "alarms.yaml", AlarmSettings)


def test_a_default_rule_is_changed_key_by_key(tmp_path):
    rules = load(tmp_path, "rules:\n  anomaly: {alarm: 5, actions: stop}").rules
    assert rules.keys() == DEFAULT_RULES.keys()
    assert rules["anomaly"].thresholds == {"warning": 1, "alarm": 5}
    assert rules["anomaly"].actions == ("stop",)


def test_addresses_are_secret(tmp_path):
    settings = load(tmp_path, "notify: json://127.0.0.1/token")
    assert "token" not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("x: {quantity: severity}", "give its threshold"),
        ("x: {quantity: severity, warning: 5, alarm: 4}", "must lie above"),
        ("x: {quantity: rms, warning: 4, alarm: 5, below: true}", "must lie below"),
        ("x: {quantity: severity, warning: 5, actions: [stop]}", "only the alarm level stops"),
        ("x: {quantity: severity, alarm: 5, fault: outer}", "`fault` applies"),
        ("x: {quantity: severity, alarm: 5, on_delay: 3}", "did you mean on_delay_s"),
        ("x: {quantity: kurtosis, alarm: 2, relative: true}", "none is named"),
        ("rms: {alarm: 3, actions: [stop]}", "none is named"),
        ("unfamiliar: {warning: 1}", "has no threshold"),
        ("unfamiliar: {actions: [stop]}", "level: alarm"),
        ("- {quantity: severity, alarm: 5}", "listed by name"),
    ],
)
def test_a_rule_that_cannot_do_what_it_says_is_refused(tmp_path, rule, message):
    with pytest.raises(InputError, match=rf"alarms\.yaml:[12].*{message}"):
        load(tmp_path, f"rules:\n  {rule}")


def test_a_channel_that_the_rig_lacks_is_refused():
    settings = AlarmSettings(rules={"anomaly": {"channels": ["z", "q"]}})
    (fault,) = settings.unknown_channels({"y", "z"}, "the rig has")
    assert str(fault) == "the rig has no channel q; choose from y, z"
