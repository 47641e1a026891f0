//! Repositories on a real Git server that pods can reach.

use super::{Cmd, Folder, Lab, NODE_IP, folder};

/// An object to put in a repository. Once the cluster has it, Git is in control.
pub const FROM_GIT: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-git, namespace: default}}";

pub struct GitRepo {
    /// A `git://` URL. The branch is `main`.
    pub url: String,
    /// The bare repository on disk.
    pub served_from: String,
    checkout: Folder,
}

impl Lab {
    /// Serves a new repository with these `(path, text)` files.
    pub fn git_repo(&self, name: &str, files: &[(&str, &str)]) -> GitRepo {
        self.exec(&["lab", "serve-git"]).run().success();
        let repo = GitRepo {
            url: format!("git://{NODE_IP}/{name}.git"),
            checkout: folder(&[]),
            served_from: self.file(&format!("git/{name}.git")),
        };
        repo.git(&["init", "--initial-branch=main"]);
        repo.git(&["init", "--initial-branch=main", "--bare", &repo.served_from]);
        repo.commit(files);
        repo
    }
}

impl GitRepo {
    /// Writes these files, keeps the others, pushes, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            self.checkout.write(name, text);
        }
        self.git(&["add", "--all"]);
        self.git(&["-c", "user.name=test", "-c", "user.email=test@lab.test", "commit", "-m", "Update"]);
        self.git(&["push", &self.served_from, "main"]);
        self.git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    fn git(&self, args: &[&str]) -> String {
        let git = Cmd::new("git").env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.checkout.path());
        git.args(args).run().success().stdout
    }
}
