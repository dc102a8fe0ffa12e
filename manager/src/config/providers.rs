//! The credential plugins under `multiKueue.clusterProfile`. Their form has been checked.

use fleetq_crds::{FieldError, excerpt};
use serde_json::Value;

use super::items;
use crate::workers::AccessProvider;

const LIST: &str = "multiKueue.clusterProfile.accessProviders";
const OLDER_LIST: &str = "multiKueue.clusterProfile.credentialsProviders";
const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];

pub(super) fn allowed(config: &Value) -> Result<Vec<AccessProvider>, FieldError> {
    if items(config, LIST).next().is_some() && items(config, OLDER_LIST).next().is_some() {
        return Err(FieldError::new(OLDER_LIST, "is the older name of accessProviders: move its entries there"));
    }
    let mut allowed: Vec<AccessProvider> = Vec::new();
    for (path, given) in items(config, LIST).chain(items(config, OLDER_LIST)) {
        let provider = provider(given).map_err(|error| error.under(&path))?;
        if allowed.iter().any(|earlier| earlier.name == provider.name) {
            let problem = format!("{} is listed twice: remove one, or rename it", excerpt(&provider.name));
            return Err(FieldError::new("name", problem).under(&path));
        }
        allowed.push(provider);
    }
    Ok(allowed)
}

/// No error repeats an argument or a variable's value, which may be secret.
fn provider(given: &Value) -> Result<AccessProvider, FieldError> {
    let exec = &given["execConfig"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let required = |value: &Value, field: &str, mend: &str| {
        Some(text(value))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| FieldError::new(field, format!("is missing: {mend}")))
    };
    let name = required(&given["name"], "name", "write the name that ClusterProfiles give this provider")?;
    let command = required(&exec["command"], "execConfig.command", "write the path of the plugin")?;
    let api_version = text(&exec["apiVersion"]);
    if !VERSIONS.contains(&api_version.as_str()) {
        let problem = format!("is {}: write {}", excerpt(&api_version), VERSIONS.join(" or "));
        return Err(FieldError::new("execConfig.apiVersion", problem));
    }
    if exec["interactiveMode"] == "Always" {
        return Err(FieldError::new(
            "execConfig.interactiveMode",
            "is Always, but the manager has no terminal: write Never",
        ));
    }
    let variable = |(path, variable): (String, &Value)| {
        Ok((required(&variable["name"], &format!("{path}.name"), "name the variable")?, text(&variable["value"])))
    };
    Ok(AccessProvider {
        name,
        api_version,
        command,
        args: items(exec, "args").map(|(_, argument)| text(argument)).collect(),
        env: items(given, "execConfig.env").map(variable).collect::<Result<_, FieldError>>()?,
        provides_cluster_info: exec["provideClusterInfo"] == true,
    })
}
