//! The dashboard, in a real browser.

use anyhow::Result;
use fleetq_lab::{Job, Queue, Tenant, eventually};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::super::{complete, start, submit_pending, text};
use super::browser::Browser;
use super::single_spaced;
use crate::harness::{shared, standard};

const MARKUP: &str = "<img src=x onerror=alert(1)>&amp;";
const SHOWN: &str =
    "[document.body.innerText, ...[...document.querySelectorAll('.node')].map(it => it.title)].join('\\n')";

async fn wait_shown(t: &Tenant<'_>, browser: &mut Browser, parts: &[&str]) -> Result<String> {
    let shown = async || Ok(single_spaced(text(&browser.evaluate(SHOWN).await?)));
    let has_all = |page: &String| parts.iter().all(|part| page.contains(&part.replace('@', &t.name(""))));
    eventually(&format!("the page shows {parts:?}"), shown, has_all).await
}

#[test]
fn the_page_follows_the_fleet_and_users_text_stays_text() {
    shared(standard(), async |t| {
        t.topology().await?;
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("a", 4).cohort("org")).await?;
        t.queue(Queue::new("b", 4).cohort("org")).await?;
        let window = json!({"notBefore": "2098-01-01T00:00:00Z", "notAfter": "2099-01-01T00:00:00Z"});
        let mut lease = json!({"clusterQueue": t.name("b"), "cohort": t.name("org"), "reason": MARKUP});
        json_patch::merge(&mut lease, &window);
        t.create(json!({"kind": "QuotaLease", "metadata": {"name": t.name("launch")}, "spec": lease})).await?;
        start(t, Job::new("first", "a").gpus(6)).await?;
        submit_pending(t, Job::new("second", "b").gpus(4), "Not now").await?;

        let address = t.manager().dashboard_address();
        let mut browser = Browser::open(&format!("http://{address}")).await?;
        let before =
            ["Live, ", "@r0-n0\n2 of 8 GPUs free\n@a: 6", "/second 4 ", "insufficient unused quota", "@launch", MARKUP];
        wait_shown(t, &mut browser, &before).await?;
        complete(t, "first").await?;
        wait_shown(t, &mut browser, &["@r0-n0\n4 of 8 GPUs free\n@b: 4", "The busiest hour held"]).await?;
        assert_eq!(browser.evaluate("document.images.length").await?, 0);
        assert_eq!(json!(browser.complaints), json!([]));

        for (request, status) in
            [("GET /state HTTP/1.0\r\nHost: example.com", "421"), ("POST /state HTTP/1.0\r\nHost: localhost", "405")]
        {
            let (mut stream, mut answer) = (TcpStream::connect(address).await?, String::new());
            stream.write_all(format!("{request}\r\n\r\n").as_bytes()).await?;
            stream.read_to_string(&mut answer).await?;
            assert_eq!(answer.split(' ').nth(1), Some(status), "{answer}");
        }
        Ok(())
    });
}
