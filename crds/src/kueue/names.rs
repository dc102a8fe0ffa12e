//! Kueue's labels, annotations and generated names.

/// The API group of Kueue's kinds.
pub const GROUP: &str = "kueue.x-k8s.io";
/// The one version of Kueue's kinds that fleetq serves.
pub const VERSION: &str = "v1beta2";

/// On a job: its LocalQueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// On a job: its WorkloadPriorityClass.
pub const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";
/// On a job: how many seconds it may stay admitted.
pub const MAX_EXEC_TIME_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
/// On a Workload: the UID of its job.
pub const JOB_UID_LABEL: &str = "kueue.x-k8s.io/job-uid";
/// On a started job's pod template: the name of its pod set.
pub const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";
/// On a started job's pod template: its LocalQueue.
pub const LOCAL_QUEUE_LABEL: &str = "kueue.x-k8s.io/local-queue-name";
/// On a started job's pod template: its ClusterQueue.
pub const CLUSTER_QUEUE_LABEL: &str = "kueue.x-k8s.io/cluster-queue-name";
/// On a worker's copy of a job: the manager that sent it.
pub const ORIGIN_LABEL: &str = "kueue.x-k8s.io/multikueue-origin";
/// On a queued pod, and on a job whose queue label alone does not tell that it is queued.
pub const MANAGED_LABEL: &str = "kueue.x-k8s.io/managed";
/// On a pod of a group: its rank there.
pub const POD_GROUP_INDEX_LABEL: &str = "kueue.x-k8s.io/pod-group-pod-index";
/// A label or an annotation of a pod: the name of its group.
pub const POD_GROUP_KEY: &str = "kueue.x-k8s.io/pod-group-name";
/// A label or an annotation of a job: the Workload that someone has made for it.
pub const PREBUILT_WORKLOAD_KEY: &str = "kueue.x-k8s.io/prebuilt-workload-name";
/// Keeps a queued pod from running on the manager cluster.
pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";

/// On a pod of a group: how many pods that has.
pub const POD_GROUP_COUNT_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-total-count";
/// On a pod of a group: the name of its pod set.
pub const ROLE_ANNOTATION: &str = "kueue.x-k8s.io/role-hash";
/// On the Workload of a pod group.
pub const GROUP_WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/is-group-workload";
/// On a Job: the fewest pods with which it may start.
pub const MIN_PARALLELISM_ANNOTATION: &str = "kueue.x-k8s.io/job-min-parallelism";
/// On an Indexed Job: if it starts with fewer pods, it also needs that many fewer completions.
pub const EQUAL_COMPLETIONS_ANNOTATION: &str = "kueue.x-k8s.io/job-completions-equal-parallelism";
/// On a pod template: the level of which one domain must hold all its pods.
pub const REQUIRED_TOPOLOGY_ANNOTATION: &str = "kueue.x-k8s.io/podset-required-topology";
/// On a pod template: the level of which one domain should hold all its pods.
pub const PREFERRED_TOPOLOGY_ANNOTATION: &str = "kueue.x-k8s.io/podset-preferred-topology";
/// On a pod template: its pods may be anywhere in the Topology.
pub const UNCONSTRAINED_TOPOLOGY_ANNOTATION: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
/// On a pod template: the level of which one domain must hold each slice of its pods.
pub const SLICE_TOPOLOGY_ANNOTATION: &str = "kueue.x-k8s.io/podset-slice-required-topology";
/// On a pod template: how many pods a slice has.
pub const SLICE_SIZE_ANNOTATION: &str = "kueue.x-k8s.io/podset-slice-size";
/// On a pod template: slices within slices, as JSON.
pub const SLICE_CONSTRAINTS_ANNOTATION: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";
/// On two pod templates of a job: their pods share a domain.
pub const GROUP_NAME_ANNOTATION: &str = "kueue.x-k8s.io/podset-group-name";
/// On a started job's pod template: the name of its Workload.
pub const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";
/// On a job, from its suspension until its pod template is restored.
pub const STOPPING_ANNOTATION: &str = "kueue.x-k8s.io/stopping";
/// On a Workload: the group, version and kind of its job.
pub const OWNER_GVK_ANNOTATION: &str = "kueue.x-k8s.io/job-owner-gvk";
/// On a Workload: the name of its job.
pub const OWNER_NAME_ANNOTATION: &str = "kueue.x-k8s.io/job-owner-name";

/// Keeps a Workload, ClusterQueue, ResourceFlavor or AdmissionCheck while something depends on it.
pub const IN_USE_FINALIZER: &str = "kueue.x-k8s.io/resource-in-use";
/// The `controllerName` of an AdmissionCheck that dispatches to workers, and the `managedBy` of the jobs it covers.
pub const MULTIKUEUE_CONTROLLER: &str = "kueue.x-k8s.io/multikueue";

/// The name that Kueue gives to the Workload of a job.
pub fn workload_name(kind: &str, group: &str, name: &str, uid: &str) -> String {
    // With the dash and five digits this makes 253, the longest name that Kubernetes allows.
    const STEM_LENGTH: usize = 247;
    let digest = sha1_smol::Sha1::from([kind, group, name, uid].join("\n")).digest().to_string();
    let stem = format!("{}-{name}", kind.to_lowercase());
    // A cut that ends in a dot would make the name invalid.
    let stem = stem[..stem.floor_char_boundary(STEM_LENGTH)].trim_end_matches('.');
    format!("{stem}-{}", &digest[..5])
}

/// What Kueue makes of a [`workload_name`] under its gate `ShortWorkloadNames`, if that is another name.
pub fn short_workload_name(usual: &str) -> Option<String> {
    let (stem, digest) = usual.rsplit_once('-').filter(|_| usual.len() > 63)?;
    Some(format!("{}-{digest}", stem.get(..57)?))
}

#[cfg(test)]
mod tests {
    use super::workload_name;

    #[test]
    fn a_workload_is_named_for_its_job_and_the_sha1_of_its_identity() {
        // printf 'Job\nbatch\ntrain\n1234' | sha1sum
        assert_eq!(workload_name("Job", "batch", "train", "1234"), "job-train-199b9");
    }

    #[test]
    fn long_names_are_cut_to_fit_and_stay_distinct() {
        let [first, second] = ["a", "b"].map(|end| workload_name("Job", "batch", &("x".repeat(252) + end), "1"));
        assert_eq!((first.len(), second.len()), (253, 253));
        assert_ne!(first, second);
    }

    #[test]
    fn a_name_cut_at_a_dot_stays_valid() {
        let name = format!("{}.tail", "x".repeat(242));
        assert!(!workload_name("Job", "batch", &name, "1").contains(".-"));
    }
}
