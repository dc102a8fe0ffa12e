//! `kubectl fleetq doctor`: what is wrong with a fleet's set-up, and the mend for each thing.

use std::fmt::Write;

use fleetq_client::Client;
use fleetq_core::{Finding, some_of};
use fleetq_crds::definitions;
use fleetq_manager::view::{FINDINGS, List};
use serde_json::{Value, json};

use crate::columns::harmless;
use crate::manager::{Manager, read_view, view_failure};
use crate::screen::{Format, print};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Options {
    /// Says whether all is well. Advice does not count against that.
    pub async fn run(self, manager: &Manager) -> anyhow::Result<bool> {
        let client = manager.connect().await?;
        let mut found = Vec::from_iter(missing_kinds(&client).await);
        match read_view::<List<Finding>>(&client, &[FINDINGS], &[]).await {
            Ok(list) => found.extend(list.items),
            Err(error) if matches!(error.code(), Some(404 | 503)) => {
                let mend = "start fleetq-manager for this cluster and read its log, or choose another --context";
                found.push(Finding::new("The manager".to_owned(), "it does not answer", mend));
            }
            Err(error) => return Err(view_failure(&error)),
        }
        found.sort_by_key(|finding| finding.is_advice);
        let document = self.output.map(|format| format.render(&json!({"items": found}))).transpose()?.flatten();
        print(&document.unwrap_or_else(|| text(&found)))?;
        Ok(found.iter().all(|finding| finding.is_advice))
    }
}

/// By discovery, which everybody may read.
async fn missing_kinds(client: &Client) -> Option<Finding> {
    let (mut missing, mut served) = (Vec::new(), std::collections::BTreeMap::new());
    for definition in definitions::manager() {
        let (group, version) = (&definition.spec.group, &definition.spec.versions.first()?.name);
        if !served.contains_key(group) {
            let kinds = match client.read::<Value>(&["apis", group, version], &[]).await {
                Err(error) if error.is_not_found() => Value::Null,
                answer => answer.ok()?,
            };
            served.insert(group.clone(), kinds);
        }
        let mut resources = served[group]["resources"].as_array().into_iter().flatten();
        if !resources.any(|resource| resource["name"] == definition.spec.names.plural) {
            missing.push(definition.spec.names.kind);
        }
    }
    let mend = "run `fleetq-manager crds | kubectl apply --server-side -f -`";
    let problem = format!("it lacks the CRDs of {}", some_of(&missing));
    (!missing.is_empty()).then(|| Finding::new("The manager cluster".to_owned(), &problem, mend))
}

fn text(found: &[Finding]) -> String {
    let mut text = String::new();
    for Finding { subject, problem, mend, is_advice } in found {
        let [subject, problem, mend] = [subject, problem, mend].map(|it| harmless(it));
        _ = writeln!(text, "{}: {subject}: {problem}\n  Mend: {mend}\n", if *is_advice { "Note" } else { "Problem" });
    }
    let problems = found.iter().filter(|finding| !finding.is_advice).count();
    text + &format!(
        "Checked the CRDs, the workers' credentials, shims, kinds and namespaces, the queues and the flavors. Problems: {problems}.\n"
    )
}
