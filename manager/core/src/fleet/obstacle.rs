//! Says why a workload finds no nodes on a worker, and what would have to be freed there.

use super::nodes::Node;
use super::placement::{Need, Search, needed};
use super::tally::Tally;
use super::wish::{Want, Wish, is_passing};
use crate::horizon::Horizon;
use crate::{Name, NodeRecord, Placement, text};

pub(crate) struct Obstacle {
    pub(crate) message: String,
    /// What to do about it if it is there on an idle worker too.
    pub(crate) mend: &'static str,
    /// For how many more pods there must be room, at least.
    short: u64,
}

impl Obstacle {
    pub(crate) fn wants(&self, cluster: &Name, wishes: &[Wish<'_>], splits: bool) -> Vec<Want> {
        wants(cluster, wishes, || if splits { 1 } else { self.short })
    }
}

/// Room for one pod can complete a slice or let one pod set make way for another, so only a plain gang is `short` of more.
fn wants(cluster: &Name, wishes: &[Wish<'_>], short: impl Fn() -> u64) -> Vec<Want> {
    let want = |wish: &Wish<'_>| Want {
        cluster: cluster.clone(),
        sieve: Some(wish.sieve.clone()),
        requests: wish.pod_set.requests.clone(),
        short: if wishes.len() == 1 && wish.slices.is_empty() { short().max(1) } else { 1 },
    };
    wishes.iter().map(want).collect()
}

impl Search<'_> {
    /// Nodes for every pod, or what stands in the way.
    pub(crate) fn place(mut self, wishes: &[Wish<'_>]) -> Result<Placement, Obstacle> {
        self.place_all(wishes).map(|(placement, _)| placement).map_err(|at| {
            let wish = &wishes[at];
            let (message, most) = self.obstacle(wish);
            let message = if wishes.len() == 1 { message } else { format!("pod set {}: {message}", wish.pod_set.name) };
            Obstacle { message, mend: self.mend(wish, most), short: u64::from(wish.count).saturating_sub(most) }
        })
    }

    /// What must be freed before every pod has a node. `None` if they have.
    pub(crate) fn wants(self, cluster: &Name, wishes: &[Wish<'_>]) -> Option<Vec<Want>> {
        let short = |sole: &Wish<'_>| {
            let most = if sole.count > 1 { Tally::new(&self, sole).map_or(0, |tally| tally.most()) } else { 0 };
            u64::from(sole.count).saturating_sub(most)
        };
        self.clone().rate(wishes).is_none().then(|| wants(cluster, wishes, || short(&wishes[0])))
    }

    fn mend(&self, wish: &Wish<'_>, most: u64) -> &'static str {
        if !self.nodes.layout(&wish.sieve).nodes.iter().any(|node| self.is_open(*node, &wish.sieve)) {
            "correct the pod's node selector, affinity or tolerations, or have the flavor or the nodes labelled"
        } else if most == 0 && wish.slices.is_empty() {
            "ask for less in each pod, and use more pods"
        } else if wish.required > 0 || !wish.slices.is_empty() {
            "use fewer pods, require a wider topology level, or only prefer the level"
        } else {
            "use fewer pods, or let it span clusters with the annotation fleetq.dev/max-clusters"
        }
    }

    /// Also gives the largest gang that there is room for.
    fn obstacle(&self, wish: &Wish<'_>) -> (String, u64) {
        let layout = self.nodes.layout(&wish.sieve);
        let open = || layout.nodes.iter().copied().filter(|node| self.is_open(*node, &wish.sieve));
        let count = wish.count;
        if open().next().is_none() {
            if !self.takes_kept && layout.nodes.iter().any(|node| self.nodes.all[*node].is_kept) {
                return ("its new nodes are kept for the jobs that asked its autoscaler for them".to_owned(), 0);
            }
            return (self.why_no_node(wish), 0);
        }
        let none_free = |resource: &str, amount: i128| {
            format!(
                "no node has {} {resource} free along with the rest that one pod needs",
                text::amount(resource, amount)
            )
        };
        // A full fleet is asked this after every admission, so it is answered without a pass over the nodes.
        let each = i128::from(wish.key_amount().1);
        if self.with_packing(wish, |packing| packing.most_free() < each) == Some(true) {
            return (none_free(wish.key_resource(), each), 0);
        }
        let most = Tally::new(self, wish).map_or(0, |tally| tally.most());
        if wish.pod_set.one_per_node && open().count() < count as usize {
            return (format!("its {count} pods need a node each, and {} match", open().count()), most);
        }
        let supply =
            |need: &Need| open().map(|node| u64::from(need.pods_in(self.room(node, need.position)))).sum::<u64>();
        let requests = wish.requests(self.lessons);
        let scarcest = needed(&requests).zip(self.needs(&requests)).min_by_key(|(_, need)| supply(need));
        let Some(((resource, _), need)) = scarcest else { return (String::new(), most) };
        let level = |depth: usize| depth.checked_sub(1).map(|at| &wish.sieve.levels[at]);
        let sliced = wish
            .slices
            .iter()
            .filter_map(|(depth, size)| Some(format!(", in slices of {size} within one {}", level(*depth)?)));
        let sliced: String = sliced.collect();
        let message = match level(wish.required) {
            _ if self.horizon == Horizon::Ever && supply(&need) == 0 => {
                let largest = open().map(|node| self.room(node, need.position)).max().unwrap_or(0);
                let (each, largest) = (text::amount(resource, need.amount), text::amount(resource, largest));
                format!("one pod needs {each} {resource}, and the largest node has {largest}")
            }
            _ if most == 0 && sliced.is_empty() => none_free(resource, need.amount),
            Some(level) if most >= count.into() => format!("no {level} has room for both pod sets of its group"),
            None if most >= count.into() => "there is no room for both pod sets of its group".to_owned(),
            Some(level) => format!("the best {level} has room for {most} of {count} pods{sliced}, short of {resource}"),
            None => format!("room for {most} of {count} pods{sliced}, short of {resource}"),
        };
        (message, most)
    }

    fn why_no_node(&self, wish: &Wish<'_>) -> String {
        let (sieve, is_idle) = (&wish.sieve, self.horizon == Horizon::Ever);
        let counts = |node: &&NodeRecord| is_idle || node.usable && !self.lessons.failed_nodes.contains(&node.name);
        let mut selected =
            self.nodes.all.iter().filter_map(Node::record).filter(counts).filter(|node| sieve.selects(node)).peekable();
        let lacking = selected.peek().and_then(|node| sieve.lacking(node));
        let labelled = selected.find(|node| sieve.lacking(node).is_none());
        let taint = labelled
            .and_then(|node| sieve.untolerated(node.taints.iter().filter(|taint| !is_idle || !is_passing(taint))));
        match (taint, lacking) {
            (Some(taint), _) => {
                format!("every matching node has a taint that neither pod nor flavor tolerates, such as {}", taint.key)
            }
            (None, Some(label)) => format!("every matching node lacks a label of the Topology, such as {label}"),
            (None, None) => {
                let ready = if is_idle { "" } else { "ready " };
                format!("no {ready}node matches the flavor's labels and the pod's node selector and affinity")
            }
        }
    }
}
