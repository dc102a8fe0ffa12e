//! The adapters for the kinds of Kubeflow's training and MPI operators, which differ only in their names.

use serde_json::Value;

use super::status::{counter, true_condition};
use super::{JobKind, Profile, Ranks, Role, role};
use crate::{FieldError, excerpt};

const INDEX_LABEL: &str = "training.kubeflow.org/replica-index";

const TRAINING: Profile = Profile {
    api_version: "kubeflow.org/v1",
    controls: &["spec", "runPolicy"],
    own_controller: "kubeflow.org/training-operator",
    ends: ["Succeeded", "Failed"],
    ..Profile::USUAL
};

pub(super) const PYTORCH: Kubeflow = Kubeflow {
    profile: Profile { framework: "kubeflow.org/pytorchjob", kind: "PyTorchJob", plural: "pytorchjobs", ..TRAINING },
    replicas: "pytorchReplicaSpecs",
    types: &["Master", "Worker"],
};

pub(super) const TENSORFLOW: Kubeflow = Kubeflow {
    profile: Profile { framework: "kubeflow.org/tfjob", kind: "TFJob", plural: "tfjobs", ..TRAINING },
    replicas: "tfReplicaSpecs",
    types: &["Chief", "Master", "PS", "Worker", "Evaluator"],
};

pub(super) const JAX: Kubeflow = Kubeflow {
    profile: Profile { framework: "kubeflow.org/jaxjob", kind: "JAXJob", plural: "jaxjobs", ..TRAINING },
    replicas: "jaxReplicaSpecs",
    types: &["Worker"],
};

pub(super) const XGBOOST: Kubeflow = Kubeflow {
    profile: Profile { framework: "kubeflow.org/xgboostjob", kind: "XGBoostJob", plural: "xgboostjobs", ..TRAINING },
    replicas: "xgbReplicaSpecs",
    types: &["Master", "Worker"],
};

pub(super) const PADDLE: Kubeflow = Kubeflow {
    profile: Profile { framework: "kubeflow.org/paddlejob", kind: "PaddleJob", plural: "paddlejobs", ..TRAINING },
    replicas: "paddleReplicaSpecs",
    types: &["Master", "Worker"],
};

pub(super) const MPI: Kubeflow = Kubeflow {
    profile: Profile {
        framework: "kubeflow.org/mpijob",
        api_version: "kubeflow.org/v2beta1",
        kind: "MPIJob",
        plural: "mpijobs",
        own_controller: "kubeflow.org/mpi-operator",
        ..TRAINING
    },
    replicas: "mpiReplicaSpecs",
    types: &["Launcher", "Worker"],
};

#[derive(Debug)]
pub(super) struct Kubeflow {
    profile: Profile,
    /// The field of the spec that has an entry for each type of replica.
    replicas: &'static str,
    types: &'static [&'static str],
}

impl JobKind for Kubeflow {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The operator takes a type in any case of letters.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let role = |name: &String| {
            let Some(order) = self.types.iter().position(|known| known.eq_ignore_ascii_case(name)) else {
                let problem =
                    format!("{} is no type of replica; write one of {}", excerpt(name), self.types.join(", "));
                return Err(FieldError::new(format!("spec.{}", self.replicas), problem));
            };
            let path = format!("/spec/{}/{name}", self.replicas);
            // A launcher that is a worker too takes the first number.
            let first = u32::from(job["spec"]["runLauncherAsWorker"] == true && self.types[order] == "Worker");
            let is_mpi_worker = self.profile.kind == MPI.profile.kind && self.types[order] == "Worker";
            let count = role::count(job, &format!("{path}/replicas"), u32::from(!is_mpi_worker))?;
            Ok((order, Role::new(name, path + "/template", count, Ranks { first, ..Ranks::by(INDEX_LABEL) })))
        };
        let names = job["spec"][self.replicas].as_object().into_iter().flat_map(serde_json::Map::keys);
        let mut roles = names.map(role).collect::<Result<Vec<_>, _>>()?;
        roles.sort_by_key(|(order, _)| *order);
        Ok(roles.into_iter().map(|(_, role)| role).collect())
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        let mut types = job["status"]["replicaStatuses"].as_object().into_iter().flatten();
        types.any(|(_, replicas)| counter(replicas, "active") > 0)
    }

    fn pods_ready(&self, job: &Value) -> bool {
        true_condition(&job["status"], "Running").is_some()
    }
}
