//! A real cluster from `scripts/lab/`, and the test's thread inside its network.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use reqwest::{Certificate, blocking::Client};

use super::command::Tethered;
use super::proxy::crypto_provider;
use super::wait::PATIENCE;
use super::{Cmd, binary, project_path};

/// The address of the node, of the API server, and of the servers that pods need to reach.
pub const NODE_IP: &str = "10.200.0.1";
pub const API_URL: &str = "https://10.200.0.1:6443";

static IDLE_CONTROL_PLANES: Mutex<Vec<Cluster>> = Mutex::new(Vec::new());

struct Cluster {
    folder: String,
    _holder: Tethered,
}

impl Cluster {
    fn start(options: &[&str]) -> Self {
        let folder = format!("{}/lab.{:08x}", std::env::temp_dir().display(), fastrand::u32(..));
        let args = [&["hold", &folder], options].concat();
        let mut holder = Tethered::spawn(&args, Stdio::piped(), Stdio::inherit());
        let answer = BufReader::new(holder.0.stdout.take().unwrap()).lines().next();
        assert!(answer.is_some(), "the lab did not start; it needs root and scripts/lab/install-tools");
        Self { folder, _holder: holder }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(format!("{}/{name}", self.folder)).unwrap()
    }

    /// The client has a thread of its own, which stays in the network namespace of the thread that calls this.
    fn client(&self) -> Client {
        _ = Arc::unwrap_or_clone(crypto_provider()).install_default();
        let ca = Certificate::from_pem(self.read("ca.crt").as_bytes()).unwrap();
        // A connection that is kept would break when a test stops the API server.
        let builder = Client::builder().pool_max_idle_per_host(0);
        builder.tls_certs_only([ca]).no_proxy().timeout(PATIENCE).build().unwrap()
    }
}

/// A cluster. While it lives, the thread that made it is in the cluster's network namespace, as are
/// the threads, sockets and processes that this thread starts. So make the lab first.
pub struct Lab {
    cluster: Option<Cluster>,
    reusable: AtomicBool,
    home_network: File,
    pub(super) client: Client,
}

impl Lab {
    /// A control plane that other tests used before and will use after, though never at the same time.
    /// The Lease and the default report are cleared; use namespaces and cluster-wide names of your own.
    pub fn shared() -> Self {
        let idle = IDLE_CONTROL_PLANES.lock().unwrap().pop();
        let lab = Self::enter(idle.unwrap_or_else(|| Cluster::start(&[])), true);
        lab.api("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-init", None);
        lab.api("DELETE", "/api/v1/namespaces/kube-system/configmaps/cluster-init", None);
        lab
    }

    /// A control plane for this test alone.
    pub fn fresh() -> Self {
        Self::enter(Cluster::start(&[]), false)
    }

    /// A cluster for this test alone, with the NotReady node `node-1` and no CNI, kube-proxy or DNS.
    pub fn with_node() -> Self {
        Self::enter(Cluster::start(&["--node"]), false)
    }

    fn enter(cluster: Cluster, reusable: bool) -> Self {
        let home_network = File::open("/proc/thread-self/ns/net").unwrap();
        join_network(&File::open(format!("/proc/{}/ns/net", cluster.read("pid").trim())).unwrap());
        Self { client: cluster.client(), cluster: Some(cluster), reusable: reusable.into(), home_network }
    }

    fn folder(&self) -> &str {
        &self.cluster.as_ref().unwrap().folder
    }

    /// The path of one of the lab's files: `ca.crt`, `api.crt`, `api.key`, `log/kubelet.log`.
    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.folder())
    }

    fn read(&self, name: &str) -> String {
        self.cluster.as_ref().unwrap().read(name)
    }

    pub fn kubeconfig(&self) -> String {
        self.file("admin.kubeconfig")
    }

    pub fn admin_token(&self) -> String {
        self.read("admin.token")
    }

    /// Writes a kubeconfig that trusts the lab's CA, and returns its path.
    pub fn kubeconfig_for(&self, server: &str, token: &str) -> String {
        let path = self.file(&format!("{:08x}.kubeconfig", fastrand::u32(..)));
        let text = self.read("admin.kubeconfig").replace(API_URL, server).replace(&self.admin_token(), token);
        fs::write(&path, text).unwrap();
        path
    }

    /// `cluster-init ARGS`, as this cluster's admin.
    pub fn cluster_init(&self, args: &[&str]) -> Cmd {
        self.command(&binary()).args(args)
    }

    /// Any program, such as `helm` or `kubeadm`, as this cluster's admin.
    pub fn command(&self, program: &str) -> Cmd {
        Cmd::new(program).env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.file("kubecache"))
    }

    /// A command that also sees the node's files and processes, and ends with the lab.
    pub fn exec(&self, command: &[&str]) -> Cmd {
        Cmd::new(&project_path("scripts/lab/lab")).args(["exec", self.folder()]).args(command)
    }

    /// Kills the API server. Controllers are slow to come back from that, so no later test gets this lab.
    pub fn stop_api(&self) {
        self.reusable.store(false, Ordering::Relaxed);
        self.exec(&["lab", "stop-api"]).run().success();
    }

    /// Starts the API server again, and waits until it is ready.
    pub fn start_api(&self) {
        self.exec(&["lab", "start-api"]).run().success();
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The cluster ends with the test, so this is the last chance to see why a pod was stuck.
            for words in [
                "get pods --all-namespaces --output=wide",
                "get events --all-namespaces --field-selector=type=Warning",
                // `logs` needs a selector, and no pod has this label.
                "logs --namespace=kube-system --selector=!unused --all-containers --prefix --ignore-errors --tail=20",
            ] {
                let kubectl = self.command("kubectl").args(words.split(' ')).arg("--request-timeout=10s");
                print!("{}", kubectl.run().stdout);
            }
        }
        join_network(&self.home_network);
        if *self.reusable.get_mut() && !std::thread::panicking() {
            IDLE_CONTROL_PLANES.lock().unwrap().extend(self.cluster.take());
        }
    }
}

#[cfg(target_os = "linux")]
fn join_network(namespace: &File) {
    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
    use std::os::fd::AsFd;

    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
}

/// The tests that need no lab share this module, so it must compile everywhere.
#[cfg(not(target_os = "linux"))]
fn join_network(_: &File) {
    panic!("the lab needs Linux");
}
