//! The policies of our suites with a part spoilt at random: each is judged or refused, and none ends the process.

use fastrand::Rng;
use serde_json::Value;

use crate::suites::unpacked;
use crate::tools::{parse, stream};

const ODD_PARTS: &str = r#"[null, true, -1, 1e300, "", "*", "é/é/", "{{", "{{@}}", "{{ request }}", "{{ element.é }}", "$(./é)",
    "(é)", "/-1/-", "1-é", "[]", "object", [], [null], [[]], [{}], [é], {}, {"": null}, {"(é)": [1]}, {"+(a)": {"X(b)": 1}}]"#;

fn spoil(value: &mut Value, odd_parts: &[Value], random: &mut Rng) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    };
    if children.is_empty() || random.u8(..12) == 0 {
        *value = random.choice(odd_parts).unwrap().clone();
    } else {
        spoil(children.swap_remove(random.usize(..children.len())), odd_parts, random);
    }
}

#[test]
fn no_policy_makes_precast_panic() {
    let (suites, random) = (unpacked(), &mut Rng::with_seed(7));
    let odd_parts = parse(ODD_PARTS)[0].as_array().unwrap().clone();
    for name in suites.files("").into_keys().filter(|name| name.ends_with("/policies.yaml")) {
        let mut policies = parse(&suites.read(&name));
        for (number, mut policy) in policies.clone().into_iter().cycle().take(120).enumerate() {
            policy["metadata"]["name"] = format!("spoilt-{number}").into();
            spoil(&mut policy["spec"], &odd_parts, random);
            policies.push(policy);
        }
        suites.write(&name, stream(&policies));
        let resources = name.replace("policies.yaml", "resources.yaml");
        if suites.path(&resources).exists() {
            let run = suites.precast(&["render", &resources, "--policy", &name]);
            assert!((0..=2).contains(&run.status), "{name}: {}", run.stderr);
        }
    }
    suites.precast(&["test"]).exits(2).says("error[bad-policy]");
}
