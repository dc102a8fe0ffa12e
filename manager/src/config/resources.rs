//! The keys under `resources`. Their form has been checked.

use fleetq_crds::pod::{Charging, Transformation};
use fleetq_crds::{FieldError, Quantity, QuantityError, excerpt};
use serde::Deserialize;
use serde_json::Value;

use super::{at, items};

pub(super) fn charging(config: &Value) -> Result<Charging, FieldError> {
    let mut charging = Charging::default();
    for (path, prefix) in items(config, "resources.excludeResourcePrefixes") {
        let prefix = prefix.as_str().filter(|prefix| !prefix.is_empty());
        let problem = "is empty, which would exclude every resource: write the start of a name, such as example.com/";
        charging.excluded_prefixes.push(prefix.ok_or_else(|| FieldError::new(path, problem))?.to_owned());
    }
    for (path, given) in items(config, "resources.transformations") {
        let fault = |problem: String| FieldError::new(format!("{path}.input"), problem);
        let input = given["input"].as_str().unwrap_or_default();
        check_name(input).map_err(fault)?;
        let rule = transformation(given).map_err(|error| error.under(&path))?;
        if charging.transformations.insert(input.to_owned(), rule).is_some() {
            return Err(fault(format!("{} has two transformations: merge their outputs", excerpt(input))));
        }
    }
    Ok(charging)
}

/// Exclusion comes first, as in Kueue.
pub(super) fn warnings(charging: &Charging) -> impl Iterator<Item = String> {
    charging.transformations.keys().filter(|input| charging.excludes(input)).map(|input| {
        format!("resources.transformations has no effect on {}: excludeResourcePrefixes drops it first", excerpt(input))
    })
}

fn transformation(given: &Value) -> Result<Transformation, FieldError> {
    let multiply_by = given["multiplyBy"].as_str().filter(|name| !name.is_empty());
    multiply_by.map_or(Ok(()), check_name).map_err(|problem| FieldError::new("multiplyBy", problem))?;
    let mut rule = Transformation::new(given["strategy"] != "Replace", multiply_by.map(str::to_owned));
    for (output, factor) in at(given, "outputs").as_object().into_iter().flatten() {
        let fault = |problem| FieldError::new(format!("outputs[{}]", excerpt(output)), problem);
        check_name(output).map_err(fault)?;
        let factor = Quantity::deserialize(factor).map_err(|_| fault("is missing: write a quantity".to_owned()))?;
        rule.add_output(output, &factor).map_err(|error| match error {
            QuantityError::TooLarge => fault(format!("{} is too large: write at most 8Ti", excerpt(factor.as_str()))),
            _ => fault(format!("{} {}", excerpt(factor.as_str()), QuantityError::Malformed)),
        })?;
    }
    Ok(rule)
}

fn check_name(name: &str) -> Result<(), String> {
    match name {
        "pods" => Err("is pods, which a queue counts by itself: name another resource".to_owned()),
        _ if fleetq_crds::selector::is_label_key(name) => Ok(()),
        _ => Err(format!("{} is not the name of a resource: write one such as nvidia.com/gpu", excerpt(name))),
    }
}
