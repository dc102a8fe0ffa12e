//! What a replica needs of the client: a cache that is never stale, and writes that stop with its term.

use std::time::Duration;

use fleetq_client::election::{Election, Rules, Timing};
use fleetq_client::{Change, Client, Filter};
use fleetq_lab::{Plan, User, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{changes_until, config_map, config_maps, kubeconfig, linked, next, options};
use crate::harness::shared;

#[test]
fn a_standby_lists_from_its_cache_and_misses_nothing_that_was_stored_before_its_turn() {
    shared(Plan::bare(), async |t| {
        let (client, link) = linked(t, options()).await?;
        for name in ["edited", "goes", "stays"] {
            t.create(config_map(name, "old")).await?;
        }
        let api = config_maps(t, &client);
        let is_from_cache = async || {
            let mut watch = api.watch::<Value>(Filter::default());
            watch.stand_by(sleep(Duration::from_millis(200)));
            Ok(matches!(next(&mut watch).await?, Change::Applied(it) if it["metadata"]["managedFields"].is_null()))
        };
        eventually("a list comes from the cache", is_from_cache, |is| *is).await?;

        let (mut watch, (promote, promoted)) = (api.watch::<Value>(Filter::default()), tokio::sync::oneshot::channel());
        watch.stand_by(async { _ = promoted.await });
        sleep(Duration::from_millis(300)).await;
        link.cut();
        t.patch("ConfigMap", "edited", json!({"data": {"key": "new"}})).await?;
        t.delete("ConfigMap", "goes").await?;
        t.create(config_map("new", "")).await?;
        _ = promote.send(());
        sleep(Duration::from_millis(100)).await;
        link.heal();
        assert!(matches!(next(&mut watch).await?, Change::Applied(edited) if edited["data"]["key"] == "new"));
        assert_eq!(changes_until(&mut watch, "listed").await?, ["+new", "+stays", "listed"]);
        t.delete("ConfigMap", "stays").await?;
        assert_eq!(changes_until(&mut watch, "-stays").await?, ["-stays"]);
        Ok(())
    });
}

#[test]
fn a_write_that_waits_for_its_connection_is_not_sent_once_its_term_is_over() {
    shared(Plan::bare(), async |t| {
        let [lease_duration, renew_deadline, retry_period] = [90, 60, 10].map(Duration::from_secs);
        let timing = Timing { lease_duration, renew_deadline, retry_period };
        let rules = Rules { namespace: t.namespace().to_owned(), name: "lock".to_owned(), timing, advertised: None };
        let guest = super::connect(&kubeconfig(t, User::Guest, t.manager().address()), options()).await?;
        let refusal = Election::enter(&guest, Some(rules.clone()), None).await.unwrap_err().to_string();
        assert!(refusal.contains("/lock") && refusal.contains("grant get, list, watch, create and patch"), "{refusal}");

        let leader = Election::enter(t.client(), Some(rules.clone()), None).await?;
        let standby = Election::enter(t.client(), Some(rules), None).await?;
        let (client, link) = linked(t, options()).await?;
        let write = async |client: Client| config_maps(t, &client).create::<Value>(&config_map("a", "")).await;
        link.cut();
        let resign = async {
            let term = leader.terms().current();
            tokio::join!(write(client.during(term)), async {
                leader.resign().await;
                link.heal();
            })
        };
        assert!(resign.await.0.unwrap_err().message().contains("does not lead"));
        assert_eq!(t.find("ConfigMap", "a").await?, None);

        let term = standby.terms().current();
        tokio::time::timeout(fleetq_lab::PATIENCE, term.begun()).await?;
        write(client.during(term)).await?;
        Ok(())
    });
}
