//! What Prometheus says of a job's GPUs.

use fleetq_crds::fleet::GpuUse;

use super::objects::{bound, spec};
use super::rig::Rig;
use crate::machine::Observation;

/// Takes each pod's measured and idle GPUs. Returns what is then reported.
fn read(rig: &mut Rig, pods: &[(&str, u32, u32)]) -> Option<GpuUse> {
    let readings = pods.iter().map(|&(pod, measured, idle)| (("team".to_owned(), pod.to_owned()), (measured, idle)));
    rig.see(Observation::Gpus(readings.collect()));
    rig.pass(60_000);
    rig.status("a").gpus
}

#[test]
fn a_job_is_idle_only_while_every_pod_is_measured_and_none_works() {
    let mut rig = Rig::new(1);
    rig.assign("a", spec("a", &[("n0", 2)]));
    rig.pod(bound("a", "p", "n0", "Running"));
    rig.pod(bound("a", "q", "n0", "Pending"));
    let (idle, working) =
        ([("p", 4, 4), ("q", 4, 4), ("stranger", 1, 0)], |measured, idle| GpuUse { measured, idle, idle_since: None });
    assert_eq!(read(&mut rig, &idle), Some(working(4, 4)));
    rig.pod(bound("a", "q", "n0", "Running"));
    assert_eq!(read(&mut rig, &[("p", 4, 4), ("q", 4, 3)]), Some(working(8, 7)));
    assert_eq!(read(&mut rig, &[("p", 4, 4)]), Some(working(4, 4)));

    let since = Some(rig.now);
    for _ in 0..2 {
        assert_eq!(read(&mut rig, &idle).unwrap().idle_since, since);
    }
    assert_eq!(read(&mut rig, &[]), None);
    assert!(read(&mut rig, &idle).unwrap().idle_since > since);
}
