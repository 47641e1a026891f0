//! `docs/fleets.md`, on two control planes behind a mock of EKS's API.

use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Sender, channel};
use std::{io, thread};

use super::*;
use crate::eks::{authenticator, description};
use crate::secrets::{answer, header, static_keys};
use crate::support::proxy::{Action, Proxy};

/// The endpoint of one cluster. It admits only a token that was signed for that cluster.
fn endpoint(lab: &Lab, name: &'static str) -> Proxy {
    let admin = format!("Bearer {}", lab.admin_token());
    lab.tls_proxy(move |request| {
        if let Err(rule) = authenticator::verify(header(request, "authorization"), name, Moto::REGION) {
            return Action::status(400, "BadRequest", &format!("the token breaks a rule: {rule}"));
        }
        request.headers.insert("authorization", admin.parse().unwrap());
        Action::Pass
    })
}

/// Each lab has a network of its own. This connects the clients of a listener in another one to `server` in this one.
fn bridge_to(server: &Proxy) -> Sender<TcpListener> {
    let (address, (sender, listeners)) = (server.url.replace("https://", ""), channel::<TcpListener>());
    thread::spawn(move || {
        let Ok(listener) = listeners.recv() else { return };
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&address).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    sender
}

#[track_caller]
fn assert_has_own_values(lab: &Lab, name: &str, stage: &str, role: &str) {
    let data = |name: &str| lab.get(&format!("-n platform configmap/{name}"))["data"].take();
    assert_eq!(data("settings"), json!({"stage": stage}));
    let role = format!("arn:aws:iam::111122223333:role/{role}");
    assert_eq!(data("values")["json"], json!({"clusterName": name, "role": role}).to_string());
}

#[test]
#[ignore = "needs two labs and helm"]
fn one_pack_gives_two_clusters_their_own_values() {
    let green = Lab::fresh();
    let green_api = endpoint(&green, "green");
    let (mut of_green, bridge) = (description(&green, &green_api), bridge_to(&green_api));
    {
        let blue = Lab::shared();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        of_green["cluster"]["endpoint"] = format!("https://{}", listener.local_addr().unwrap()).into();
        bridge.send(listener).unwrap();
        let blue_api = endpoint(&blue, "blue");
        let of_blue = description(&blue, &blue_api);
        let eks = Proxy::alone(move |request| {
            answer(200, if request.uri.starts_with("/clusters/blue") { &of_blue } else { &of_green })
        });
        let registry = blue.public_registry();
        publish_chart(&blue, &registry, "agent", "1.2.0", SHOWS_VALUES);
        let mut reader = Reader::of("fleets.md", &blue, &[("registry.example.com", &registry.host)]);
        reader.export(static_keys(&eks.url));
        reader.export([("SSL_CERT_FILE", blue.file("ca.crt"))]);

        reader.follow_through("cluster-init pack");
        drop(registry);
        reader.follow_through("for cluster").stdout_has("running on blue").stdout_has("running on green");
        reader.follow_through("cluster-init run").never_shows("[settings]");
        assert_has_own_values(&blue, "blue", "staging", "agent-blue");
    }
    assert_has_own_values(&green, "green", "prod", "agent-green-2");
}
