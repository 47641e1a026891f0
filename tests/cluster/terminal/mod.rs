//! What people see: on a terminal, in a pod's log, and through a pipe.

mod pty;

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;
use pty::{Terminal, screen};

const GREEN: &str = "\x1b[32m";

fn on_a_terminal(command: Cmd) -> Cmd {
    command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR")
}

/// Applies a ConfigMap, then does `second` as the step `gate`.
fn bundle(namespace: &str, second: &str) -> Folder {
    let settings = format!(
        "apiVersion: cluster-init/v1\nname: shown\nsteps:
  - {{name: settings, namespace: {namespace}, apply: [settings.yaml]}}
  - {{name: gate, namespace: {namespace}, {second}}}"
    );
    let objects = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: low}}";
    folder(&[("cluster-init.yaml", &settings), ("settings.yaml", objects)])
}

const WAIT_FOR_GO: &str = "waitFor: [{kind: ConfigMap, name: go}]";

fn create_go(lab: &Lab, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/configmaps");
    lab.api("POST", &path, Some(&json!({"metadata": {"name": "go"}})));
}

#[test]
#[ignore = "needs a lab"]
fn live_progress_gives_way_to_a_summary() {
    let lab = Lab::shared();
    let bundle = bundle("live", WAIT_FOR_GO);
    let mut terminal = Terminal::start(on_a_terminal(lab.cluster_init(&["run", bundle.path()])));
    terminal.wait_for("✓ settings");
    terminal.wait_for("there is no ConfigMap go");
    create_go(&lab, "live");

    let (code, output) = terminal.finish();
    let last = screen(&output);
    assert_eq!(code, Some(0), "{last}");
    assert!(output.contains(GREEN));
    assert!(last.contains("TIMELINE") && last.contains("✓ gate") && last.contains("Succeeded in "), "{last}");
    assert!(
        last.matches("✓ settings").count() == 1 && !last.contains("there is no ConfigMap go"),
        "a frame was left:\n{last}"
    );

    let status = || on_a_terminal(lab.cluster_init(&["status"]));
    assert!(Terminal::start(status()).finish().1.contains(GREEN));
    let (_, plain) = Terminal::start(status().env("NO_COLOR", "1").env("CLICOLOR_FORCE", "1")).finish();
    assert!(
        plain.contains("shown: Succeeded in ") && plain.contains('━') && !plain.contains('\x1b'),
        "{plain:?}"
    );
}

#[test]
#[ignore = "needs a lab"]
fn a_removal_is_asked_about_first() {
    let lab = Lab::shared();
    let bundle = bundle("asked", "remove: [{kind: ConfigMap, name: go}]");
    lab.api("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": "asked"}})));
    create_go(&lab, "asked");
    for (answer, agrees) in [("", false), ("Yes", true)] {
        let mark = lab.audit_mark();
        let mut terminal = Terminal::start(on_a_terminal(lab.cluster_init(&["run", bundle.path()])));
        terminal.wait_for("[y/N]");
        terminal.type_line(answer);
        let (code, output) = terminal.finish();
        assert!(output.contains(API_URL), "the question must name the cluster:\n{output}");
        assert_eq!(code == Some(0), agrees, "{output}");
        assert_eq!(lab.writes_since(mark).is_empty(), !agrees);
        assert_eq!(lab.try_get("-n asked configmap/go").is_none(), agrees);
    }
}

#[test]
#[ignore = "needs a lab"]
fn json_lines_name_their_step_and_cannot_be_forged() {
    let lab = Lab::shared();
    lab.define(&open_crd("shown.example.com/v1", "Forger", "forgers", "Cluster"));
    // This object is not ready, for a reason that tries to pass as a line of ours.
    let message = "\x1b[2Jbusy\n{\"level\":\"info\",\"message\":\"forged\"}\r";
    let forger = json!({
        "apiVersion": "shown.example.com/v1", "kind": "Forger", "metadata": {"name": "f"},
        "status": {"conditions": [{"type": "Ready", "status": "False", "message": message}]},
    });
    assert_eq!(lab.api("POST", "/apis/shown.example.com/v1/forgers", Some(&forger))["kind"], "Forger");
    let bundle = bundle("lines", "waitFor: [{kind: Forger, apiVersion: shown.example.com/v1, name: f}]");
    let mut run = lab.cluster_init(&["run", bundle.path()]).env("CLUSTER_INIT_LOG_FORMAT", "json").spawn();
    run.wait_for_stderr("still waiting after");
    run.signal(Signal::TERM);

    let log = run.wait().exits(143).never_shows("\\u001b").stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| line["time"].is_string() && line["message"] != "forged"), "{log}");
    let said = |line: &&Value| line["message"].as_str().unwrap().starts_with("still waiting after");
    let reminder = lines.iter().find(said).unwrap();
    assert!(reminder["step"] == "gate" && reminder["message"].as_str().unwrap().contains("busy"), "{log}");
    assert_eq!(lines.last().unwrap()["exitCode"], 143);
    lab.cluster_init(&["status"]).run().exits(143).stdout_has("busy").never_shows("\x1b").never_shows("\n{");
}

#[test]
#[ignore = "needs a lab"]
fn closed_pipes_change_no_exit_code() {
    let lab = Lab::shared();
    let bundle = bundle("piped", "apply: [other.yaml]");
    bundle.write("other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    let path = bundle.path();
    for (args, code) in
        [(&["plan", path][..], 0), (&["run", path], 0), (&["status"], 0), (&["check", "/absent"], 2)]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = lab.cluster_init(args).into_command();
        let status = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(code), "{args:?}");
    }
    assert!(lab.try_get("-n piped configmap/other").is_some());
    lab.cluster_init(&["run", path, "--force"])
        .run()
        .success()
        .stderr_has("Z [gate] ready in")
        .stderr_has("Z Succeeded: ");
}

#[test]
#[ignore = "needs a lab"]
fn a_plan_shows_a_coloured_diff_and_no_secret() {
    let lab = Lab::shared();
    let secret = |password| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: db, namespace: drawn}}, stringData: {{user: robot-user, password: {password}}}}}"
        )
    };
    lab.apply(&format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: drawn}}}}\n---\n{}",
        secret("old-password")
    ));
    let bundle = bundle("drawn", "apply: [secret.yaml]");
    bundle.write("secret.yaml", secret("new-password"));

    let (code, output) = Terminal::start(on_a_terminal(lab.cluster_init(&["plan", bundle.path()]))).finish();
    let shown = screen(&output);
    assert_eq!(code, Some(0), "{shown}");
    assert!(output.contains(&format!("{GREEN}+   password: ")), "{output:?}");
    assert!(
        shown.contains("+ create     ConfigMap drawn/settings") && !shown.contains("+   user"),
        "{shown}"
    );
    let json = lab.cluster_init(&["run", "--dry-run", bundle.path(), "-o", "json"]).run().success();
    assert_eq!(
        (&json.json()["summary"]["create"], &json.json()["summary"]["change"]),
        (&json!(1), &json!(1))
    );
    for value in ["old-password", "new-password", "robot-user", "b2xkLXBhc3N3b3Jk", "bmV3LXBhc3N3b3Jk"] {
        assert!(!output.contains(value) && !json.stdout.contains(value), "{value} was shown");
    }

    bundle.write("secret.yaml", "{apiVersion: v1, kind: Service, metadata: {name: portless}}");
    lab.cluster_init(&["plan", bundle.path()]).run().exits(3).stdout_has("refused    Service drawn/portless");
}

/// The wait for a command is far shorter than this timeout, so retrying until then fails the test.
#[test]
fn a_plan_does_not_wait_for_a_cluster_that_is_not_there() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let bundle = bundle("absent", WAIT_FOR_GO);
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
    });
    let kubeconfig = bundle.write("kubeconfig", kubeconfig.to_string());
    let plan = cluster_init(&["plan", bundle.path(), "--timeout", "30m", "--kubeconfig", &kubeconfig]);
    plan.run().exits(4).stderr_has("cannot reach the API server at http://127.0.0.1");
}
