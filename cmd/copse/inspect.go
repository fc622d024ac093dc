package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) inspectCommand() *cobra.Command {
	return family("inspect", "Decode an op or a record, or derive an object's id",
		"Prints JSON, and needs no home. Bytes that are not well formed give exit code 1.",
		c.inspectOpCommand(), c.inspectObjectCommand(), c.inspectRecordCommand())
}

func parseHex(text string) ([]byte, error) {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("give the bytes as pairs of hex digits: %w", err)
	}
	return b, nil
}

func (c *cli) inspectOpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "op HEX",
		Short:   "Print an op's id, kind and fields",
		Example: `  copse inspect op 0101796e3d6b9739303167ce099a5e801545aee245227e1d0c483592fc839a3e66d2020100`,
		Args:    cobra.ExactArgs(1),
		RunE: c.action(func(_ context.Context, args []string) error {
			b, err := parseHex(args[0])
			if err != nil {
				return err
			}
			op, err := dag.ParseOp(b)
			if err != nil {
				return err
			}
			return c.print(describeOp(op), nil)
		}),
	}
}

// describeOp gives an op's fields the names that they have in its kind.
func describeOp(op dag.Op) map[string]any {
	ids := func(list []dag.ID) []string {
		texts := []string{}
		for _, id := range list {
			texts = append(texts, id.String())
		}
		return texts
	}
	anchor := func(a dag.Anchor) map[string]string {
		return map[string]string{"id": a.ID.String(), "side": a.Side.String()}
	}
	var fields map[string]any
	switch op.Kind {
	case dag.OpInsert:
		fields = map[string]any{"anchor": anchor(op.Anchor), "value": op.Value.String()}
	case dag.OpRemove:
		fields = map[string]any{"targets": ids(op.Set)}
	case dag.OpMove:
		fields = map[string]any{"target": op.Target.String(), "anchor": anchor(op.Anchor), "overwrites": ids(op.Set)}
	case dag.OpPut:
		fields = map[string]any{"key": op.Key.String(), "value": op.Value.String(), "overwrites": ids(op.Set)}
	case dag.OpMark:
		fields = map[string]any{
			"start": anchor(op.Anchor), "end": anchor(op.End),
			"mark": op.Key.String(), "value": op.Value.String(), "overwrites": ids(op.Set),
		}
	case dag.OpPlace:
		fields = map[string]any{"placed_at": op.Value.String(), "overwrites": ids(op.Set)}
	default:
		fields = map[string]any{"body": hex.EncodeToString(op.Body)}
	}
	fields["id"], fields["kind"], fields["op"], fields["refs"] = op.ID().String(), uint64(op.Kind), op.Kind.String(), ids(op.Refs)
	return fields
}

func (c *cli) inspectObjectCommand() *cobra.Command {
	kinds := map[string]dag.Kind{"kv": dag.KindKv, "seq": dag.KindSeq}
	return &cobra.Command{
		Use:     "object kv|seq ORIGINHEX",
		Short:   "Print the id of the object that is opened at an origin",
		Example: `  copse inspect object seq ` + strings.Repeat("11", 32),
		Args:    cobra.ExactArgs(2),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if _, ok := kinds[args[0]]; !ok {
				return fmt.Errorf("an object is a kv or a seq, not %q", args[0])
			}
			return nil
		},
		RunE: c.action(func(_ context.Context, args []string) error {
			origin, err := dag.ParseID(args[1])
			if err != nil {
				return err
			}
			return c.print(map[string]string{"id": dag.Object{Kind: kinds[args[0]], Origin: origin}.ID().String()}, nil)
		}),
	}
}

func (c *cli) inspectRecordCommand() *cobra.Command {
	var voters []wire.Key
	cmd := &cobra.Command{
		Use:   "record HEX",
		Short: "Print a record's digest, kind and fields",
		Long:  `Refuses a record that is not canonical and, given the voters, a QC that they did not sign.`,
		Example: `  copse inspect record "$(xxd -p vote.cbor)"
  copse inspect record "$(xxd -p qc.cbor)" --voters KEY,KEY,KEY,KEY`,
		Args: cobra.ExactArgs(1),
		RunE: c.action(func(_ context.Context, args []string) error {
			b, err := parseHex(args[0])
			if err != nil {
				return err
			}
			fields, err := wire.Inspect(b, voters)
			if err != nil {
				return err
			}
			return c.print(fields, nil)
		}),
	}
	cmd.Flags().Func("voters", "verify a QC against the four `KEY`s, in hex and separated by commas", func(list string) error {
		if strings.Count(list, ",") != wire.Voters-1 {
			return fmt.Errorf("a committee has %d voters", wire.Voters)
		}
		return keys(&voters)(list)
	})
	return cmd
}
