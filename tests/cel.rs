//! CEL policies through the binary. What the real tools answer is recorded under `cel/`.

mod common;
#[path = "cel/support.rs"]
mod support;

use precast::yaml::Value;
use support::{Answers, Scenario};

fn precast_agrees(scenario: &Scenario) {
    let run = scenario.files().precast(&["check", ".", "--format", "json"]).exits(1);
    let report = Value::from(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap());
    let is_blocking =
        |result: &&Value| !matches!(result["result"].text(), "pass" | "skip") && result["action"].text() != "audit";
    let denial = |result: &Value| (result["resource"]["name"].text().to_owned(), result["message"].text().to_owned());
    // A server stops at the first denial.
    scenario.expect(&report["results"].items().iter().filter(is_blocking).rev().map(denial).collect::<Answers>());
}

#[test]
fn expressions_have_the_servers_values() {
    precast_agrees(&Scenario::of_expressions("kubernetes"));
}

#[test]
fn expressions_have_kyvernos_values() {
    precast_agrees(&Scenario::of_expressions("kyverno"));
}

#[test]
fn policies_see_the_servers_defaults() {
    precast_agrees(&Scenario::named("defaults"));
}

#[test]
fn admission_policies_give_the_servers_verdicts() {
    precast_agrees(&Scenario::named("admission"));
}

#[test]
fn admission_policies_make_the_servers_mutations() {
    precast_agrees(&Scenario::named("mutation"));
}

/// Each form has a `_` for each argument.
const FORMS: &str = "_+_ _-_ _*_ _/_ _%_ -_ _<_ _==_ _[_] _[?_] {_:_} size(_) int(_) uint(_) double(_) string(_) bytes(_) \
    bool(_) duration(_) timestamp(_) type(_) _.charAt(_) _.substring(_,_) _.substring(_) _.indexOf(_,_) _.lastIndexOf(_,_) \
    _.replace(_,_,_) _.split(_,_) _.join(_) _.format([_,_]) _.reverse() _.trim() strings.quote(_) _.matches(dyn(_)+'') \
    _.findAll('a*',_) _.slice(_,_) _.flatten(_) _.sort() _.distinct() _.sum() _.min() _.sortBy(x,x) _.transformMapEntry(k,v,v) \
    _.getHours(_) _.getDayOfYear(_) _.getMilliseconds() quantity(_).add(_) quantity(_).asInteger() url(_).getEscapedPath() \
    url(_).getHostname() semver(_,true) cidr(_).containsIP(_) cidr(_).masked() ip(_) format.uuid().validate(_) \
    format.dns1123LabelPrefix().validate(_) format.datetime().validate(_) math.abs(_) math.round(_,_) math.bitShiftLeft(_,_) \
    math.bitShiftRight(_,_) math.greatest(_,_) base64.decode(_) json.unmarshal(_) json.marshal(_) yaml.parse(_) x509.decode(_) \
    image(_) random(_) time.truncate(_,_) time.toCron(_) regex.replace(_,'(a)|',_,_) listObjToMap(_,_,_,_) resource.List(_,_)";

const ARGUMENTS: [&str; 7] = [
    "0 1 -1 3 64 9223372036854775807 -9223372036854775808",
    "0u 18446744073709551615u 0.0 -1.5 1e308 0.0/0.0 -1.0/0.0 true null b'\\xff'",
    "'' 'a' 'é-' 'aéa' '%' '%s%.99f' '%e%x' '\\\\1' '[' '/%é' 'x://[é' '::/0' '1.2.3.4/32' '9e999' '-1Ei' '+99:99' '9223372036854775807h'",
    "'' 'a' 'é-' '0000-01-01T00:00:00+23:59' 'Asia/Tokyo' '{\"a\":1e400}' 'v0.00'",
    "[] [1,'a'] [[2],[[1]]] [0.0/0.0,1.0] ['b','a'] {} {'a':{'b':1}} object object.spec.containers optional.none()",
    "duration('2562047h') duration('-2562047h') duration('1ns') duration('0s')",
    "timestamp('0001-01-01T00:00:00Z') timestamp('9999-12-31T23:59:59Z') timestamp('2020-01-01T00:00:00-12:00')",
];

#[test]
fn no_function_panics_on_odd_arguments() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut argument = || {
        let choices: Vec<_> = random.choice(ARGUMENTS).unwrap().split(' ').collect();
        format!("({})", random.choice(choices).unwrap())
    };
    let mut call =
        |form: &str| form.split('_').map(String::from).reduce(|call, rest| call + &argument() + &rest).unwrap();
    let policy = |(number, form)| {
        // Errors are absorbed, so that every call is made.
        let calls: Vec<_> = (0..100).map(|_| format!("[{}] == []", call(form))).collect();
        Value::from(serde_json::json!({
            "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": format!("p{number}")},
            "spec": {"matchConstraints": {}, "validations": [{"expression": calls.join(" || ") + " || true"}]},
        }))
    };
    let policies: Vec<_> = FORMS.split_whitespace().enumerate().map(policy).collect();
    let pod = support::stream(&common::documents(&support::fixture("subject.yaml"))[..1]);
    let files = common::Scratch::new(&[("policies.yaml", &support::stream(&policies)), ("pod.yaml", &pod)]);
    let report = files.precast(&["check", "pod.yaml", "--policy", "policies.yaml", "--format", "json"]).ok();
    assert_eq!(common::documents(&report)[0]["summary"]["pass"], Value::Int(policies.len() as i64));
}
