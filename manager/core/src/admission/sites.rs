//! Chooses the cluster and the nodes, once the flavors are chosen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::notes::{Notes, to_be_retried};
use super::planner::{Planner, Request};
use super::{Caveat, Limits};
use crate::fleet::{Fit, Health, Overlay, Place, Search, Wish, Worker, key_resource};
use crate::horizon::Horizon;
use crate::text::some_of;
use crate::{Check, ClusterOrder, Grant, KindRef, Lessons, Name, PodSet};

/// With more clusters than this, a reason names together those that refuse alike.
const MOST_NAMED_APART: usize = 8;

static NO_LESSONS: LazyLock<Lessons> = LazyLock::new(Lessons::default);

/// A cluster that a workload's queue and selector allow.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub(crate) name: &'a Name,
    pub(crate) worker: &'a Worker,
    pub(super) caveat: Option<&'a Caveat>,
    cost: i64,
    /// Whether its WorkerPolicy closes it to new jobs.
    pub(super) is_held: bool,
    /// The job's kind, if it does not run that.
    pub(super) lacked: Option<&'a KindRef>,
}

impl<'a> Site<'a> {
    fn lessons(self) -> &'a Lessons {
        self.caveat.map_or(&NO_LESSONS, |caveat| &caveat.lessons)
    }

    pub(super) fn bar(self) -> Option<&'a (Name, bool)> {
        self.caveat?.barred.as_ref()
    }

    pub(crate) fn is_last_resort(self) -> bool {
        self.caveat.is_some_and(|caveat| caveat.last_resort)
    }

    pub(super) fn takes_work(self) -> bool {
        self.worker.health == Health::Active && !self.is_held && self.lacked.is_none()
    }

    pub(crate) fn is_open(self) -> bool {
        self.takes_work() && self.bar().is_none()
    }

    /// Whether it may turn out to have room in a moment.
    pub(crate) fn is_about_to_open(self) -> bool {
        let bar_passes = self.lacked.is_none() && self.bar().is_some_and(|(_, passing)| *passing);
        !self.is_held && (self.worker.health == Health::Connecting || bar_passes)
    }

    pub(crate) fn search(self, horizon: Horizon, overlay: Overlay) -> Search<'a> {
        self.worker.nodes.search(self.lessons(), horizon, overlay)
    }
}

impl<'a> Planner<'a> {
    /// Under their flavors, and under what checks have added to them.
    pub(crate) fn wishes<'s>(
        &self,
        pod_sets: &'s [PodSet],
        grants: &[Grant],
        checks: &[Check],
    ) -> Result<Vec<Wish<'s>>, String> {
        if pod_sets.len() != grants.len() {
            return Err("its pod sets cannot be read".to_owned());
        }
        let wish = |(pod_set, grant): (&'s PodSet, &Grant)| {
            let flavors = || grant.usage.keys().map(|counted| &counted.flavor);
            let mut added = self.catalog.additions(flavors());
            for (_, more) in checks.iter().flat_map(|check| &check.additions).filter(|(name, _)| *name == pod_set.name)
            {
                added.node_labels.extend(more.node_labels.clone());
                added.tolerations.extend(more.tolerations.clone());
            }
            let mut topologies = flavors().filter_map(|flavor| self.catalog.topology_of(flavor));
            let topology = topologies.next();
            match topology.zip(topologies.find(|other| Some(*other) != topology)) {
                Some(((one, _), (other, _))) => {
                    Err(format!("its flavors have the Topologies {one} and {other}; give them the same"))
                }
                None => Wish::new(pod_set, grant.count, added, topology),
            }
        };
        let wishes: Vec<Wish<'s>> = pod_sets.iter().zip(grants).map(wish).collect::<Result<_, _>>()?;
        wishes.iter().find_map(|wish| wish.group_fault(&wishes)).map_or(Ok(wishes), Err)
    }

    /// The cheapest first, and among equals as the queue's policy says.
    pub(crate) fn sites(&self, request: &Request<'a>, wishes: &[Wish<'_>]) -> Vec<Site<'a>> {
        let (shape, key) = (request.shape, key_resource(wishes));
        let site = |name: &'a Name| {
            let worker = self.fleet.registered(name)?;
            let caveat = shape.caveats.iter().find(|caveat| caveat.cluster == *name);
            let cost = self.catalog.worker_policies.get(name).map_or(0, |policy| policy.cost);
            let is_held = self.catalog.is_held(name);
            let lacked = shape.kind.as_ref().filter(|kind| worker.lacks(kind));
            let site = Site { name, worker, caveat, cost, is_held, lacked };
            shape.clusters.matches(worker.labels.as_ref()?).then_some(site)
        };
        let mut sites: Vec<Site<'a>> = request.clusters().iter().filter_map(site).collect();
        // A head would lose what has been drained for it each time that it tried again where it has failed.
        if let Some(berth) = self.earmarks.place_kept_for(&shape.queue, request.rank.entry) {
            sites.retain(|site| berth.iter().any(|(kept, _)| kept == site.name) || !site.is_last_resort());
        }
        sites.sort_by_cached_key(|site| {
            let among_equals = match request.queue.policy.cluster_order {
                ClusterOrder::Pack => site.worker.nodes.free(key),
                ClusterOrder::Spread => -site.worker.nodes.free(key),
                ClusterOrder::InOrder => 0,
            };
            (site.is_last_resort(), site.cost, among_equals)
        });
        sites
    }

    pub(super) fn pick_site(
        &self,
        request: &Request<'a>,
        grants: &[Grant],
        limits: &Limits<'_>,
        notes: &mut Notes,
    ) -> Option<Place> {
        let flavors = || {
            let names: BTreeSet<&Name> =
                grants.iter().flat_map(|grant| grant.usage.keys()).map(|counted| &counted.flavor).collect();
            some_of(names)
        };
        let wishes = self.wishes(&request.shape.pod_sets, grants, &[]);
        let wishes = wishes.map_err(|obstacle| notes.note(format!("flavor {}: {obstacle}", flavors()))).ok()?;
        notes.sieves.extend(wishes.iter().map(|wish| wish.sieve.clone()));
        let sites = self.sites(request, &wishes);
        let search = |site: Site<'a>| site.search(limits.horizon, limits.overlay(site.name));
        let is_open = |site: Site<'_>| site.is_open() || limits.horizon == Horizon::Ever && site.takes_work();
        let open = || sites.iter().copied().filter(|site| is_open(*site));
        let whole = match limits.horizon {
            Horizon::Ever => {
                open().find_map(|site| Some(vec![(site.name.clone(), search(site).try_place(&wishes)?.0)]))
            }
            _ => request.best_place(open(), &wishes, search),
        };
        if let Some(found) = whole.or_else(|| request.split_place(open(), &wishes, search)) {
            return Some(found);
        }
        let splits = request.split_obstacle(open().map(search), &wishes);
        if sites.is_empty() {
            let clusters = some_of(request.clusters());
            notes.note(format!("fleetq.dev/cluster-selector matches the labels of none of {clusters}"));
        }
        let mut obstacles = BTreeMap::new();
        for site in sites {
            let obstacle = match (&site.worker.health, site.bar().filter(|_| !is_open(site))) {
                _ if site.is_held => {
                    notes.undecided |= limits.horizon == Horizon::Ever;
                    "its WorkerPolicy's stopPolicy closes it to new jobs".to_owned()
                }
                (Health::Connecting, _) => {
                    (notes.undecided, notes.worth_waiting) = (true, true);
                    continue;
                }
                (Health::Inactive(activity), _) => {
                    notes.undecided |= limits.horizon == Horizon::Ever;
                    format!("not active ({})", activity.reason)
                }
                (Health::Active, _) if let Some(KindRef { api_version, kind }) = site.lacked => {
                    format!("it does not run the kind {kind} of {api_version}; install its CRD and its operator there")
                }
                (Health::Active, Some((message, passing))) => {
                    notes.worth_waiting |= passing;
                    to_be_retried(message)
                }
                (Health::Active, None) => {
                    let Err(obstacle) = search(site).place(&wishes) else { continue };
                    // Waiting for a worker that is too small would let one refusal elsewhere hold up a queue for ever.
                    let idle = || site.search(Horizon::Ever, Overlay::default());
                    let too_small =
                        splits.is_none() && !request.shape.caveats.is_empty() && idle().try_place(&wishes).is_none();
                    notes.worth_waiting |= !too_small;
                    notes.wants.extend(obstacle.wants(site.name, &wishes, splits.is_some()));
                    match site.lessons().failed_nodes.as_slice() {
                        failed if too_small || failed.is_empty() => obstacle.message,
                        failed => format!(
                            "{}, leaving out {}, where its pods could not run",
                            obstacle.message,
                            some_of(failed)
                        ),
                    }
                }
            };
            obstacles.insert(site.name, obstacle);
        }
        let prefix =
            if request.has_a_choice_of_flavors() { format!("flavor {} on ", flavors()) } else { String::new() };
        for obstacle in splits.into_iter().chain(by_cluster(obstacles)) {
            notes.note(format!("{prefix}{obstacle}"));
        }
        None
    }
}

fn by_cluster(obstacles: BTreeMap<&Name, String>) -> BTreeSet<String> {
    if obstacles.len() <= MOST_NAMED_APART {
        return obstacles.into_iter().map(|(cluster, obstacle)| format!("{cluster}: {obstacle}")).collect();
    }
    let mut alike: BTreeMap<String, Vec<&Name>> = BTreeMap::new();
    for (cluster, obstacle) in obstacles {
        alike.entry(obstacle).or_default().push(cluster);
    }
    alike.into_iter().map(|(obstacle, clusters)| format!("{}: {obstacle}", some_of(clusters))).collect()
}

impl Request<'_> {
    pub(super) fn has_a_choice_of_flavors(&self) -> bool {
        self.queue.record.groups.iter().any(|group| group.flavors.len() > 1)
    }

    /// Of sites in their order, the one with the tightest topology that the workload prefers, then the cheapest, and then
    /// under `Pack` the one where it wastes least.
    pub(crate) fn best_place<'s>(
        &self,
        sites: impl Iterator<Item = Site<'s>>,
        wishes: &[Wish<'_>],
        search: impl Fn(Site<'s>) -> Search<'s>,
    ) -> Option<Place> {
        let packs = self.queue.policy.cluster_order == ClusterOrder::Pack;
        let standing = |site: Site<'_>, fit: Fit| (site.is_last_resort(), fit.widened, site.cost, packs.then_some(fit));
        let mut best: Option<(Site<'s>, Fit)> = None;
        for site in sites {
            if let Some((chosen, fit)) = &best {
                let is_unbeatable = standing(*chosen, *fit) <= standing(site, Fit::default());
                if is_unbeatable || fit.widened == 0 && fit.wastes_nothing() {
                    break;
                }
            }
            let found = search(site).rate(wishes).map(|fit| (site, fit));
            best = best.into_iter().chain(found).min_by_key(|(site, fit)| standing(*site, *fit));
        }
        best.and_then(|(site, _)| Some(vec![(site.name.clone(), search(site).try_place(wishes)?.0)]))
    }
}
