use std::time::Duration;

use fleetq_client::{Change, Client, Filter};
use fleetq_lab::{Plan, User, eventually};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::middlebox::{Front, Passes, Proxy};
use super::{changes_until, config_map, config_maps, connect, kubeconfig, next, options};
use crate::harness::shared;

#[test]
fn calls_share_one_connection_through_either_kind_of_proxy() {
    shared(Plan::bare(), async |t| {
        for (prefix, expected) in [("http://me:pass@", "Basic bWU6cGFzcw=="), ("socks5://", "behind-proxy.invalid")] {
            let proxy = Proxy::to(t.manager().address()).await?;
            let mut kubeconfig = kubeconfig(t, User::Manager, t.manager().address());
            let cluster = &mut kubeconfig["clusters"][0]["cluster"];
            // Only the proxy ever sees this name.
            cluster["server"] = "https://behind-proxy.invalid".into();
            cluster["tls-server-name"] = "127.0.0.1".into();
            cluster["proxy-url"] = format!("{prefix}{}", proxy.address).into();

            let api = config_maps(t, &connect(&kubeconfig, options()).await?);
            assert_eq!(try_join_all((0..20).map(|_| api.exists("a"))).await?, [false; 20]);
            let requests = proxy.requests.lock().unwrap();
            assert!(requests.len() == 1 && requests[0].contains(expected), "{requests:?}");
        }
        Ok(())
    });
}

#[test]
fn a_front_without_http2_serves_calls_and_watches_under_its_own_name() {
    shared(Plan::bare(), async |t| {
        let mut front = Front::start(t, User::Manager).await?;
        let api = config_maps(t, &connect(&front.kubeconfig, options()).await?);
        let mut watch = api.watch(Filter::default());
        changes_until(&mut watch, "listed").await?;
        api.create::<Value>(&config_map("a", "")).await?;
        assert_eq!(changes_until(&mut watch, "+a").await?, ["+a"]);

        front.kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = Value::Null;
        let error = config_maps(t, &connect(&front.kubeconfig, options()).await?).exists("a").await.unwrap_err();
        assert!(error.is_untrusted_server(), "{error}");
        Ok(())
    });
}

#[test]
fn a_watch_whose_headers_never_come_fails_and_is_not_listed() {
    shared(Plan::bare(), async |t| {
        let front = Front::start(t, User::Manager).await?;
        front.passes.send_replace(Passes::Nothing);
        let client = connect(&front.kubeconfig, options()).await?.with_deadline(Duration::from_secs(1));
        let mut watch = config_maps(t, &client).watch(Filter::default());
        assert!(matches!(next(&mut watch).await?, Change::Failed(error) if error.is_timeout()));
        front.passes.send_replace(Passes::All);
        assert_eq!(changes_until(&mut watch, "listed").await?, ["listed"]);
        Ok(())
    });
}

#[test]
fn an_exec_plugin_runs_again_once_its_token_is_refused() {
    shared(Plan::bare(), async |t| {
        let folder = tempfile::tempdir()?;
        let (path, answer) = (folder.path().join("kubeconfig"), folder.path().join("answer"));
        let issue = |token: &Value| std::fs::write(&answer, json!({"status": {"token": token}}).to_string());
        let mut kubeconfig = kubeconfig(t, User::Manager, t.manager().address());
        let token = kubeconfig["users"][0]["user"]["token"].take();
        kubeconfig["users"][0]["user"] = json!({"exec": {"command": "cat", "args": [answer]}});
        std::fs::write(&path, kubeconfig.to_string())?;

        issue(&json!("revoked"))?;
        let api = config_maps(t, &Client::connect(Some(&path), options()).await?);
        issue(&token)?;
        assert_eq!(api.exists("a").await.unwrap_err().code(), Some(401));
        eventually("the new token is in use", async || Ok(api.exists("a").await?), |_| true).await?;
        Ok(())
    });
}

#[test]
fn a_token_file_is_followed_through_a_swap_of_links_and_a_broken_kubeconfig_changes_nothing() {
    shared(Plan::bare(), async |t| {
        let folder = tempfile::tempdir()?;
        let file = |name: &str| folder.path().join(name);
        let project = |user: User| {
            let token = t.manager().linked_kubeconfig(user)["users"][0]["user"]["token"].take();
            std::fs::write(file(user.name()), token.as_str().unwrap())?;
            std::os::unix::fs::symlink(user.name(), file("next"))?;
            std::fs::rename(file("next"), file("token"))
        };
        let mut kubeconfig = kubeconfig(t, User::Guest, t.manager().address());
        kubeconfig["users"][0]["user"] = json!({"tokenFile": file("token")});
        std::fs::write(file("kubeconfig"), kubeconfig.to_string())?;
        project(User::Guest)?;
        let api = config_maps(t, &Client::connect(Some(&file("kubeconfig")), options()).await?);
        assert_eq!(api.exists("a").await.unwrap_err().code(), Some(403));

        project(User::Manager)?;
        let read = async || Ok(api.exists("a").await?);
        eventually("the new token is in use", read, |_| true).await?;
        std::fs::write(file("kubeconfig"), "users: 'unfinished")?;
        fleetq_lab::consistently(std::time::Duration::from_millis(1500), "calls go through", read, |_| true).await
    });
}
