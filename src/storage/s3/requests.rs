//! Reading, writing and deleting small objects, each in one request.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode};

use super::S3Path;
use super::client::Client;
use super::failure::NEEDS_CONDITIONAL_PUTS;
use super::settings::AwsSettings;
use crate::download::{Background, Service};
use crate::storage::if_found;

const DELETES_AT_ONCE: usize = 32;

impl S3Path {
    pub(in crate::storage) fn get(&self) -> io::Result<Bytes> {
        let (client, path) = (Client::of(&self.bucket)?, self.clone());
        Background::spawn(async move { Ok(client.get(&path, GetOptions::default()).await?.1) }).wait()
    }

    pub(in crate::storage) fn put(&self, content: Bytes) -> io::Result<()> {
        self.put_as(PutMode::Overwrite, content)
    }

    /// Puts an object unless there is one. False if the one that is there has other content.
    pub(super) fn create(&self, content: Bytes) -> io::Result<bool> {
        match self.put_as(PutMode::Create, content.clone()) {
            // An attempt whose answer was lost may have put it there.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Ok(if_found(self.get())? == Some(content))
            }
            put => put.map(|()| true),
        }
    }

    /// Puts an object that has just been created a second time, which a server that honours `If-None-Match` refuses.
    pub(super) fn require_conditional_puts(&self, content: Bytes) -> io::Result<()> {
        if !AwsSettings::from_environment().uses_conditional_puts() {
            return Ok(());
        }
        match self.put_as(PutMode::Create, content) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            Err(error) => Err(error),
            Ok(()) => {
                let message = format!("the server ignores If-None-Match; {NEEDS_CONDITIONAL_PUTS}");
                Err(Service::ObjectStorage.error(ErrorKind::Unsupported, message))
            }
        }
    }

    /// The mode's condition is left out if the user has turned conditional puts off.
    pub(super) fn put_as(&self, mode: PutMode, content: Bytes) -> io::Result<()> {
        let mode =
            if AwsSettings::from_environment().uses_conditional_puts() { mode } else { PutMode::Overwrite };
        let path = self.writable()?;
        let put = Client::of(&self.bucket)?.start(move |store| {
            let (path, content, mode) = (path.clone(), content.clone(), mode.clone());
            async move { store.put_opts(&path, content.into(), mode.into()).await }
        });
        put.wait().map(drop)
    }

    /// Deletes these objects of the folder, several at a time.
    pub(crate) fn delete(&self, names: &[String]) -> io::Result<()> {
        let client = Client::of(&self.bucket)?;
        names.chunks(DELETES_AT_ONCE).try_for_each(|names| {
            let start = |name: &String| {
                let path = self.join(name).writable()?;
                Ok(client.start(move |store| {
                    let path = path.clone();
                    async move { store.delete(&path).await }
                }))
            };
            let requests = names.iter().map(start).collect::<io::Result<Vec<_>>>()?;
            requests.into_iter().try_for_each(|request| if_found(request.wait()).map(drop))
        })
    }
}
