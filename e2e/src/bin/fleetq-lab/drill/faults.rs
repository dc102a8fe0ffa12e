//! What a drill does to a fleet, and how it undoes that. Both are worked out before anything is touched.

use anyhow::{Context, Result};
use fleetq_lab::programs::{MANAGER, SHIM};
use fleetq_lab::{Objects, SYSTEM_NAMESPACE};
use serde_json::{Value, json};

use super::arguments::External;
use super::hook::Hook;
use super::venue::{Place, Venue};
use crate::control::{Order, Program, Remote};

/// Ends the name of a kubeconfig that is not there. The real name stays legible, in case the drill dies.
const HIDDEN: &str = ".hidden-by-drill";

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Cut,
    NoShim,
    NoManager,
    Drain,
}

impl Fault {
    /// What it means for the fleet's other users.
    pub(super) fn side_effect(self, venue: &Venue) -> String {
        let worker = &venue.target().name;
        match self {
            Self::Cut => format!("That outlasts workerLostTimeout, so everyone's jobs on {worker} fail over too."),
            Self::NoShim => {
                format!("For longer than workerLostTimeout, nobody's job starts or is reported on {worker}.")
            }
            Self::NoManager => {
                "For longer than workerLostTimeout, queued Jobs are refused. Every Fenced job in the fleet stops."
                    .into()
            }
            Self::Drain => format!("Everyone's jobs on {worker} are evicted."),
        }
    }
}

/// The way in.
pub(super) enum Means<'a> {
    Lab(Remote),
    /// The user's hooks, and else the Kubernetes API.
    Kubernetes(&'a External),
}

/// One fault on one fleet.
pub(super) struct Lever {
    /// Follows "will".
    pub description: String,
    pub pull: Act,
    /// Harmless after a pull that failed half-way.
    pub release: Act,
}

pub(super) enum Act {
    Order(Remote, Order),
    Hook(Hook),
    Create(Objects, Value),
    Patch(Objects, &'static str, String, Value),
    Delete(Objects, &'static str, String),
}

impl Act {
    pub(super) async fn perform(&self) -> Result<()> {
        match self {
            Self::Order(fleet, order) => fleet.send(order).await.map(drop),
            Self::Hook(hook) => hook.run().await,
            Self::Create(objects, object) => objects.create(object.clone()).await.map(drop),
            Self::Patch(objects, kind, name, patch) => objects.patch(kind, name, patch.clone()).await.map(drop),
            Self::Delete(objects, kind, name) => objects.delete(kind, name).await,
        }
    }
}

impl Means<'_> {
    pub(super) async fn lever(&self, fault: Fault, venue: &Venue) -> Result<Lever> {
        let (manager, worker) = (&venue.manager, venue.target());
        let orders = |fleet: &Remote, description: String, order, place: &Place| Lever {
            description,
            pull: Act::Order(fleet.clone(), order),
            release: Act::Order(fleet.clone(), Order::heal(&place.name)),
        };
        match (self, fault) {
            (_, Fault::Drain) => drain(&manager.objects, &worker.name).await,
            (Self::Lab(fleet), Fault::Cut) => {
                Ok(orders(fleet, format!("cut the link to {}", worker.name), Order::cut(&worker.name), worker))
            }
            (Self::Lab(fleet), Fault::NoShim) => {
                let order = Order::kill_all(Program::Shim, &worker.name);
                Ok(orders(fleet, format!("kill every shim on {}", worker.name), order, worker))
            }
            (Self::Lab(fleet), Fault::NoManager) => Ok(orders(
                fleet,
                "kill every manager".into(),
                Order::kill_all(Program::Manager, &manager.name),
                manager,
            )),
            (Self::Kubernetes(flags), Fault::Cut) => {
                match flags.cut_command.as_ref().zip(flags.heal_command.as_ref()) {
                    Some((cut, heal)) => Ok(hooks([("--cut-command", cut), ("--heal-command", heal)], worker, None)),
                    None => hide_kubeconfig(&manager.objects, &worker.name).await,
                }
            }
            (Self::Kubernetes(flags), Fault::NoShim) => stop(flags, worker, "shim", SHIM).await,
            (Self::Kubernetes(flags), Fault::NoManager) => stop(flags, manager, "manager", MANAGER).await,
        }
    }
}

fn hooks(commands: [(&'static str, &String); 2], place: &Place, role: Option<&str>) -> Lever {
    let arguments: Vec<_> = [place.name.as_str()].into_iter().chain(role).map(str::to_owned).collect();
    let description = format!("run {} with {}", commands[0].0, arguments.join(" and "));
    let [pull, release] = commands.map(|(flag, script)| {
        Act::Hook(Hook { flag, script: script.clone(), arguments: arguments.clone(), context: place.context.clone() })
    });
    Lever { description, pull, release }
}

/// Sets one field, and later puts back what `object` has there.
fn edit(objects: &Objects, kind: &'static str, object: &Value, path: &[&str], value: Value) -> Lever {
    let (name, before) = (super::venue::name_of(object), path.iter().fold(object, |parent, key| &parent[key]));
    let description = format!("change {} of {kind} {name} from {before} to {value}", path.join("."));
    let [pull, release] = [value, before.clone()].map(|value| {
        let nested = path.iter().rev().fold(value, |inner, &key| json!({key: inner}));
        Act::Patch(objects.clone(), kind, name.to_owned(), nested)
    });
    Lever { description, pull, release }
}

/// The manager drops its connection. No Secret is read or written, and no traffic goes astray.
async fn hide_kubeconfig(manager: &Objects, worker: &str) -> Result<Lever> {
    let cluster = manager.get("MultiKueueCluster", worker).await?;
    let location = cluster["spec"]["clusterSource"]["kubeConfig"]["location"].as_str();
    let location = location.with_context(|| format!("{worker} has no kubeconfig to hide; give --cut-command"))?;
    let path = ["spec", "clusterSource", "kubeConfig", "location"];
    Ok(edit(manager, "MultiKueueCluster", &cluster, &path, format!("{location}{HIDDEN}").into()))
}

async fn stop(flags: &External, place: &Place, role: &str, deployment: &str) -> Result<Lever> {
    if let Some((stop, start)) = flags.stop_command.as_ref().zip(flags.start_command.as_ref()) {
        return Ok(hooks([("--stop-command", stop), ("--start-command", start)], place, Some(role)));
    }
    let system = place.objects.in_namespace(flags.system_namespace.as_deref().unwrap_or(SYSTEM_NAMESPACE));
    let found = system.find("Deployment", deployment).await?.with_context(|| {
        format!(
            "{} has no Deployment {}/{deployment} to scale; give --system-namespace, or --stop-command and --start-command",
            place.name,
            system.namespace()
        )
    })?;
    let mut lever = edit(&system, "Deployment", &found, &["spec", "replicas"], 0.into());
    lever.description = format!("{} on {}", lever.description, place.name);
    Ok(lever)
}

async fn drain(manager: &Objects, worker: &str) -> Result<Lever> {
    const KIND: &str = "WorkerPolicy";
    Ok(match manager.find(KIND, worker).await? {
        Some(policy) => edit(manager, KIND, &policy, &["spec", "stopPolicy"], "HoldAndDrain".into()),
        None => Lever {
            description: format!("create the {KIND} {worker} with HoldAndDrain"),
            pull: Act::Create(
                manager.clone(),
                json!({"kind": KIND, "metadata": {"name": worker}, "spec": {"stopPolicy": "HoldAndDrain"}}),
            ),
            release: Act::Delete(manager.clone(), KIND, worker.to_owned()),
        },
    })
}
