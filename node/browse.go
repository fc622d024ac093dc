package node

import (
	"context"

	"github.com/copse-p2p/copse/node/folder"
)

// These are the page's views of a folder. They, and the calls that give them, may change in any release.
type (
	// A Window asks [Folder.Tree] for some rows of an outline.
	Window = folder.Window
	// A Tree is what a [Window] shows.
	Tree = folder.Tree
	// Transfers are the files that are on their way to this device.
	Transfers = folder.Transfers
	// A Side is one of the versions between which a conflict's choices decide.
	Side = folder.Side
	// A Revision is a text file at one version of its history.
	Revision = folder.Revision
)

// Tree lists part of the folder as it is on this disk, with what holds each entry up.
// It does not wait for a scan, and reads a directory again only once that has changed.
func (f *Folder) Tree(w Window) (Tree, error) {
	files, err := f.started()
	if err != nil {
		return Tree{}, err
	}
	return files.Tree(w)
}

// Transfers describes what is being fetched.
func (f *Folder) Transfers(ctx context.Context) (Transfers, error) {
	files, err := f.running(ctx)
	if err != nil {
		return Transfers{}, err
	}
	return files.Transfers(ctx)
}

// Sides lists the versions of a text, content or name conflict. Other kinds have none.
func (f *Folder) Sides(ctx context.Context, id string) ([]Side, error) {
	files, err := f.running(ctx)
	if err != nil {
		return nil, err
	}
	return files.Sides(ctx, id)
}

// Place settles a move or cycle conflict on every device, by putting its file or
// directory in dir, which is relative to the folder. It replaces nothing there.
func (f *Folder) Place(ctx context.Context, id, dir string) error {
	files, err := f.running(ctx)
	if err != nil {
		return err
	}
	return files.Place(ctx, id, dir)
}

// Revision reads a version that [Folder.Log] lists for a file.
func (f *Folder) Revision(ctx context.Context, path, version string) (Revision, error) {
	files, err := f.running(ctx)
	if err != nil {
		return Revision{}, err
	}
	return files.Revision(ctx, path, version)
}
