package dag_test

import (
	"fmt"
	"log"

	"github.com/copse-p2p/copse/dag"
)

// send applies to one store what has been edited on another.
func send(from, to *dag.Store) dag.Changes {
	pack, _ := from.TakeLocal()
	changes, err := to.Apply(pack)
	if err != nil {
		log.Fatal(err)
	}
	return changes
}

// Two replicas edit one text apart, and then exchange packs.
func Example() {
	here, there := dag.NewStore(), dag.NewStore()
	origin := dag.ID{1}
	here.Seq(origin).InsertText(0, "a small wood")
	send(here, there)

	here.Seq(origin).InsertText(12, " of hazel")
	there.Seq(origin).Remove(2, 5)
	there.Seq(origin).InsertText(2, "young")
	send(here, there)
	changes := send(there, here)

	fmt.Println(here.Seq(origin).Text())
	fmt.Println(there.Seq(origin).Text())
	fmt.Printf("%+v\n", changes.Edited[0].Splices)
	// Output:
	// a young wood of hazel
	// a young wood of hazel
	// [{Pos:2 Removed:5 Inserted:5}]
}

// An object that two replicas move to different places stays where it was.
func ExampleStore_Move() {
	here, there := dag.NewStore(), dag.NewStore()
	inbox, work, home := dag.ID{1}, dag.ID{2}, dag.ID{3}
	names := map[dag.ID]string{inbox: "inbox", work: "work", home: "home"}
	note := here.Kv(here.Seq(inbox).Insert(0, dag.String("note")))
	note.Put(dag.String("title"), dag.String("Plant oaks"))
	send(here, there)

	atWork := here.Move(note.Object(), here.Seq(work), 0)
	there.Move(note.Object(), there.Seq(home), 0)
	send(there, here)
	p := here.Placement(note.Object())
	fmt.Println(p.State, "in", names[p.Container.Origin], "with", len(p.Contenders), "contenders")

	here.Resolve(note.Object(), atWork)
	p = here.Placement(note.Object())
	fmt.Println(p.State, "in", names[p.Container.Origin])
	// Output:
	// frozen in inbox with 2 contenders
	// placed in work
}

// Two moves that are each fine alone can form a cycle. Its members are detached.
func ExampleStore_Clusters() {
	here, there := dag.NewStore(), dag.NewStore()
	root := here.Seq(dag.ID{1})
	a, b := root.Insert(0, dag.String("a")), root.Insert(1, dag.String("b"))
	send(here, there)

	here.Move(here.Seq(a).Object(), here.Seq(b), 0)
	there.Move(there.Seq(b).Object(), there.Seq(a), 0)
	send(there, here)
	fmt.Println(len(here.Clusters()[0]), "detached,", len(here.Children(root.Object())), "in the root")

	here.Move(here.Seq(a).Object(), root, 0)
	for visit := range here.Walk(root.Object()) {
		fmt.Println(visit.Depth, here.Placement(visit.Object).Why)
	}
	// Output:
	// 2 detached, 0 in the root
	// 0 no link
	// 1 by head
	// 2 by head
}

// Concurrent Puts both stand, until a Put that has seen them.
func ExampleKv() {
	here, there := dag.NewStore(), dag.NewStore()
	origin, key := dag.ID{1}, dag.String("height")
	here.Kv(origin).Put(key, dag.Int(12))
	there.Kv(origin).Put(key, dag.Int(15))
	send(there, here)
	fmt.Println(len(here.Kv(origin).Get(key)), "heads")

	here.Kv(origin).Put(key, dag.Int(14))
	fmt.Println(here.Kv(origin).Get(key)[0].Value)
	// Output:
	// 2 heads
	// 14
}

func ExampleSeq_Mark() {
	text := dag.NewStore().Seq(dag.ID{1})
	text.InsertText(0, "oak ash elm")
	text.Mark(0, 11, dag.String("bold"), dag.Bool(true))
	text.Mark(3, 8, dag.String("bold"), dag.Tombstone())
	for _, mark := range text.Marks() {
		fmt.Println(mark.Kind, text.TextRange(mark.From, mark.To))
	}
	// Output:
	// "bold" oak
	// "bold" elm
}

// A cursor keeps its place through other replicas' edits.
func ExampleSeq_Cursor() {
	here, there := dag.NewStore(), dag.NewStore()
	origin := dag.ID{1}
	here.Seq(origin).InsertText(0, "oak elm")
	send(here, there)
	cursor := here.Seq(origin).Cursor(4)

	there.Seq(origin).InsertText(0, "ash ")
	send(there, here)
	fmt.Println(here.Seq(origin).Locate(cursor))
	// Output: 8 true
}

// A replica that says what it has is sent only the rest.
func ExampleSeq_PackSince() {
	here, there := dag.NewStore(), dag.NewStore()
	origin := dag.ID{1}
	here.Seq(origin).InsertText(0, "oak")
	send(here, there)
	here.Seq(origin).InsertText(3, " and ash")

	if _, err := there.Apply(here.Seq(origin).PackSince(there.Seq(origin).Tips())); err != nil {
		log.Fatal(err)
	}
	fmt.Println(there.Seq(origin).Text())
	// Output: oak and ash
}
