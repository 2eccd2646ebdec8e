//! Mistakes, runaway expressions and odd arguments.

use precast::yaml::Value;

use crate::common::{Scratch, documents};
use crate::scenario::{fixture, stream};
use crate::support::{POD, assert_starts, demanding, given, policy, results};

#[test]
fn mistakes_are_shown_at_their_place() {
    let cases = [
        ("object.kind.startsWiht('P')", "unknown function `startsWiht`", "9:19", "did you mean `startsWith`?"),
        ("'é' != '' &&\n    objekt.kind == 'P'", "unknown name `objekt`", "10:7", "did you mean `object`?"),
        ("'éé' != variables.none", "unknown variable `none`", "9:25", "define it under `variables`"),
        ("object.kind == == 1", "CEL syntax error", "9:22", "check the brackets"),
        ("size(1, 2) > 0", "`size` does not take this many arguments", "9:7", "docs/cel.md"),
        ("object.kind.matches('(')", "the regular expression is not valid", "9:27", "RE2"),
        ("params.a == 1", "`params` is not set", "9:7", "`paramKind`"),
        ("true && sha256('a') != ''", "Kubernetes has no function `sha256`", "9:15", "policies.kyverno.io"),
        ("has(object['a'])", "`has` takes a field selection", "9:7", "'b' in a"),
    ];
    for (expression, message, place, help) in cases {
        let run = given(&["check"], &demanding("ValidatingAdmissionPolicy", expression), &[POD]);
        run.refuses(message).says(&format!("policy.yaml:{place}")).says(help);
    }
    let quoted = policy("ValidatingPolicy", r#"validations: [{expression: "\"a\" == nope"}]"#);
    given(&["check"], &quoted, &[POD]).refuses("unknown name `nope`").says("policy.yaml:7:40");
    let misspelt = policy("ValidatingPolicy", "validation: [{expression: 'false'}]");
    given(&["check"], &misspelt, &[POD]).refuses("there are no `validations`").says("did you mean `validations`?");
}

#[test]
fn runaway_expressions_are_stopped() {
    let doubling = |first: &str, step: &str, last: &str| {
        let steps: String = (1..60)
            .map(|at| {
                format!("- {{name: v{at}, expression: \"{}\"}}\n", step.replace('@', &format!("variables.v{}", at - 1)))
            })
            .collect();
        let spec = format!(
            "variables:\n- {{name: v0, expression: \"{first}\"}}\n{steps}validations: [{{expression: \"{last}\"}}]"
        );
        results(&policy("ValidatingPolicy", &spec), &[POD])
    };
    for result in [
        doubling("'ab'", "@ + @", "variables.v59 != ''"),
        doubling("'ab'", "@.replace('', @)", "variables.v59 != ''"),
        doubling("[1]", "@ + @", "variables.v59 != []"),
        doubling("[1]", "[@, @]", "variables.v59 == variables.v59"),
        results(&demanding("ValidatingPolicy", "lists.range(9223372036854775807).size() > 0 || true"), &[POD]),
    ] {
        assert_starts(&result, &["web error: operation cancelled"]);
    }
}

#[test]
fn deep_expressions_are_evaluated_or_refused() {
    let check = |expression: &str| given(&["check"], &demanding("ValidatingPolicy", expression), &[POD]);
    let shapes: [fn(usize) -> String; 6] = [
        |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth)),
        |depth| format!("{}1{} != []", "[".repeat(depth), "]".repeat(depth)),
        |depth| format!("0{} > 0", "+1".repeat(depth)),
        |depth| format!("'a'{} != ''", ".trim()".repeat(depth)),
        |depth| format!("{}true", "false?false:".repeat(depth)),
        |depth| format!("{}true{}", "[1].all(x,".repeat(depth), ")".repeat(depth)),
    ];
    for shape in shapes {
        check(&shape(90)).exits(0);
        check(&shape(8000)).refuses("bad-policy");
    }
    check(&"true || ".repeat(20_000)).refuses("longer than 100000 characters");
    let chain = |length: usize| {
        let steps: String =
            (1..length).map(|at| format!("- {{name: v{at}, expression: variables.v{}}}\n", at - 1)).collect();
        let spec = format!(
            "variables:\n- {{name: v0, expression: 'true'}}\n{steps}validations: [{{expression: variables.v{}}}]",
            length - 1
        );
        given(&["check"], &policy("ValidatingPolicy", &spec), &[POD])
    };
    chain(390).exits(0);
    chain(500).refuses("nest more than 400 deep");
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
    let pod = stream(&documents(&fixture("subject.yaml"))[..1]);
    let files = Scratch::new(&[("policies.yaml", &stream(&policies)), ("pod.yaml", &pod)]);
    let report = files.precast(&["check", "pod.yaml", "--policy", "policies.yaml", "--format", "json"]).ok();
    assert_eq!(documents(&report)[0]["summary"]["pass"], Value::Int(policies.len() as i64));
}
